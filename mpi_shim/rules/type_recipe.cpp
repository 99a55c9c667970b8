#include "mpi_shim/rules/type_recipe.h"

#include "host/layout/builders.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

[[noreturn]] void reject_too_large() {
  reject(ErrorClass::kArg, "the new datatype's size or bounds do not fit in 63 bits");
}

}  // namespace

LayoutPtr checked_layout(Result<LayoutPtr> layout) {
  check(layout.status());
  return *layout;
}

void reject_element(const char* name, Integer index, Integer value, std::string_view complaint,
                    ErrorClass error_class) {
  reject_value(error_class, concat(name, '[', index, ']').c_str(), value, complaint);
}

void TypeRecipe::append(std::vector<Integer>& list, const ArrayIn<Integer>& values) {
  for (Integer index = 0; index < values.size; ++index) {
    list.push_back(values[index]);
  }
}

void TypeRecipe::add_up_parts(TypeDefinition& type) {
  const DatatypeTable& table = process().datatypes;
  type.element = type.parts.empty() ? predefined::kByte : table[type.parts.front().type].element;
  for (const TypePart& part : type.parts) {
    const Datatype& old = table[part.type];
    if (part.count == 0 || old.size_bytes() == 0) {
      continue;
    }
    const bool is_uniform = type.basic_elements == 0 || type.element == old.element;
    type.element = is_uniform ? old.element : predefined::kDatatypeNull;
    // Neither sum exceeds the size, which the layout's builder has checked.
    type.basic_elements += part.count * old.basic_elements;
    type.external32_bytes += part.count * old.external32_bytes;
    type.alignment = std::max(type.alignment, old.alignment);
  }
}

// "Lower-Bound and Upper-Bound Markers" in the standard.
OffsetRange TypeRecipe::bounds_of(const TypeDefinition& type, Marks marks) {
  const FlatLayout& layout = *type.layout;
  const Integer alignment = type.alignment;
  // The padding of a part counts, as in other libraries. It shows only where the part is misaligned.
  const bool all_parts_have_data =
      std::none_of(type.parts.begin(), type.parts.end(), [](const TypePart& part) {
        return part.count != 0 && process().datatypes[part.type].size_bytes() == 0;
      });
  // A lone MPI_LB or MPI_UB also counts as an entry for the other bound.
  const OffsetRange entries = marks.lower || marks.upper || all_parts_have_data
                                  ? OffsetRange{layout.lower_bound(), layout.upper_bound()}
                                  : layout.true_bounds();
  const Integer lower = marks.lower.value_or(entries.begin);
  if (marks.upper) {
    return checked_.range(lower, *marks.upper);
  }
  const Integer excess = checked_.subtract(entries.end, lower) % alignment;
  return checked_.range(lower, checked_.add(entries.end, excess > 0 ? alignment - excess : 0));
}

DatatypeHandle TypeRecipe::finish(const LayoutPtr& layout, std::vector<TypePart> parts, Marks marks) {
  if (checked_.overflowed()) {
    reject_too_large();
  }
  TypeDefinition type{.layout = layout,
                      .parts = std::move(parts),
                      .marks_lower_bound = marks.lower.has_value(),
                      .marks_upper_bound = marks.upper.has_value(),
                      .arguments = std::move(arguments_)};
  add_up_parts(type);
  const OffsetRange bounds = bounds_of(type, marks);
  if (checked_.overflowed()) {
    reject_too_large();
  }
  if (bounds.begin != layout->lower_bound() || bounds.end != layout->upper_bound()) {
    type.layout = checked_layout(resized_layout(*layout, bounds.begin, bounds.length()));
  }
  return process().datatypes.add(std::move(type));
}

DatatypeHandle TypeRecipe::finish(const LayoutPtr& layout, TypePart part) {
  const Datatype& old = datatype_of(part.type);
  Marks marks;
  if (part.count != 0 && old.marks_lower_bound) {
    marks.lower = layout->lower_bound();
  }
  if (part.count != 0 && old.marks_upper_bound) {
    marks.upper = layout->upper_bound();
  }
  return finish(layout, {part}, marks);
}

DatatypeHandle TypeRecipe::finish_resized(const LayoutPtr& layout, TypePart part) {
  return finish(layout, {part}, {layout->lower_bound(), layout->upper_bound()});
}

}  // namespace weft::mpi
