#pragma once

#include <string>
#include <vector>

#include "host/layout/flat_layout.h"
#include "mpi_shim/rules/attributes.h"
#include "mpi_shim/rules/handle_table.h"
#include "mpi_shim/rules/predefined_types.h"

namespace weft::mpi {

// `count` copies of a type, wherever they lie.
struct TypePart {
  DatatypeHandle type;
  Integer count = 0;
};

// A constructor's arguments, as MPI_Type_get_contents lists them.
struct TypeArguments {
  Integer combiner = symbol::kCombinerNamed;
  std::vector<Integer> integers;
  std::vector<Integer> addresses;
  std::vector<Integer> large_counts;
};

// What a constructor decides, and nothing changes afterwards.
struct TypeDefinition {
  LayoutPtr layout;
  // The one named type that all of the data has, which may be a pair. Null if there are several.
  DatatypeHandle element;
  // The type signature, one level deep. A named type has none, unless it is a pair.
  std::vector<TypePart> parts;
  Integer basic_elements = 0;  // a pair counts as two
  Integer external32_bytes = 0;
  Integer alignment = 1;
  // Whether a bound was set, as by MPI_Type_create_resized, and so does not follow from the data.
  bool marks_lower_bound = false;
  bool marks_upper_bound = false;
  TypeArguments arguments;

  Integer size_bytes() const { return static_cast<Integer>(layout->size_bytes()); }
};

struct Datatype : TypeDefinition {
  std::string name;
  Attributes attributes;
  bool committed = false;
  bool predefined = false;  // named, or made by MPI_Type_create_f90_*
  std::size_t users = 1;    // the program's handle, and the types of which this is a part
  std::size_t loans = 0;
  bool is_freed = false;  // by the program, while it was lent
};

// An operation in flight holds only a type's layout, so a type may be freed at any time.
class DatatypeTable : public HandleTable<Kind::kDatatype, Datatype> {
 public:
  DatatypeTable();

  // The new type keeps its parts alive.
  DatatypeHandle add(TypeDefinition definition);
  // Ends the program's hold.
  void release(DatatypeHandle handle);
  // In between, the handle stays valid even if the program frees it, since a callback will be given it.
  void lend(DatatypeHandle handle) { ++(*this)[handle].loans; }
  void take_back(DatatypeHandle handle);

  std::vector<DatatypeHandle> fortran_kinds;  // what MPI_Type_create_f90_* have made

 private:
  void define_named(DatatypeHandle handle);
};

}  // namespace weft::mpi
