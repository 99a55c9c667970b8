#pragma once

#include <optional>

#include "host/layout/checked.h"
#include "mpi_shim/rules/datatypes.h"

namespace weft::mpi {

// A layout that a builder gave, or its failure as an MPI error.
LayoutPtr checked_layout(Result<LayoutPtr> layout);
// Says "`name`[`index`] is `value`, `complaint`".
[[noreturn, gnu::cold]] void reject_element(const char* name, Integer index, Integer value,
                                            std::string_view complaint,
                                            ErrorClass error_class = ErrorClass::kArg);

// What all constructors have in common. A constructor notes its arguments in their order, and then finishes.
class TypeRecipe {
 public:
  // The bounds that markers set, if there are any. Other bounds follow from the data.
  struct Marks {
    std::optional<Integer> lower;
    std::optional<Integer> upper;
  };

  TypeRecipe(Form form, Integer combiner) : form_(form) { arguments_.combiner = combiner; }

  // Each takes a number or an array. Counts and addresses are large counts in a large-count call.
  template <class... Values>
  void note_integers(const Values&... values) {
    (append(arguments_.integers, values), ...);
  }
  template <class... Values>
  void note_counts(const Values&... values) {
    (append(form_ == Form::kLarge ? arguments_.large_counts : arguments_.integers, values), ...);
  }
  template <class... Values>
  void note_addresses(const Values&... values) {
    (append(form_ == Form::kLarge ? arguments_.large_counts : arguments_.addresses, values), ...);
  }

  // For the constructor's own arithmetic. An overflow is reported on finishing.
  Checked& checked() { return checked_; }

  DatatypeHandle finish(const LayoutPtr& layout, std::vector<TypePart> parts, Marks marks);
  // For copies of one type, whose markers they inherit.
  DatatypeHandle finish(const LayoutPtr& layout, TypePart part);
  // For copies of one type, in a layout whose bounds are to stay.
  DatatypeHandle finish_resized(const LayoutPtr& layout, TypePart part);

 private:
  static void append(std::vector<Integer>& list, Integer value) { list.push_back(value); }
  static void append(std::vector<Integer>& list, const ArrayIn<Integer>& values);
  void add_up_parts(TypeDefinition& type);
  OffsetRange bounds_of(const TypeDefinition& type, Marks marks);

  Form form_;
  TypeArguments arguments_;
  Checked checked_;
};

}  // namespace weft::mpi
