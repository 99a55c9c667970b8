#include "mpi_shim/rules/type_constructors.h"

#include "host/layout/builders.h"
#include "mpi_shim/rules/type_recipe.h"

namespace weft::mpi {
namespace {

const FlatLayout& layout_of(DatatypeHandle oldtype) {
  return *datatype_of(oldtype, "oldtype").layout;
}

std::size_t checked_blocklength(Integer blocklength) {
  check_not_negative(blocklength, "blocklength");
  return static_cast<std::size_t>(blocklength);
}

std::size_t checked_blocklength(ArrayIn<Integer> blocklengths, Integer index) {
  if (blocklengths[index] < 0) {
    reject_element("array_of_blocklengths", index, blocklengths[index], "which is negative");
  }
  return static_cast<std::size_t>(blocklengths[index]);
}

// An array that has `value` in every place.
ArrayIn<Integer> filled_with(const Integer& value, Integer size) {
  return {&value, size, [](const void* only, Integer) { return *static_cast<const Integer*>(only); }};
}

DatatypeHandle finish_vector(TypeRecipe& recipe, Integer count, Integer blocklength, Integer stride_bytes,
                             DatatypeHandle oldtype) {
  check_count(count, "count");
  const LayoutPtr layout = checked_layout(
      vector_layout(layout_of(oldtype), count, checked_blocklength(blocklength), stride_bytes));
  return recipe.finish(layout, {oldtype, recipe.checked().multiply(count, blocklength)});
}

// Displacements count in units of `unit_bytes`.
DatatypeHandle finish_indexed(TypeRecipe& recipe, ArrayIn<Integer> blocklengths,
                              ArrayIn<Integer> displacements, Integer unit_bytes, DatatypeHandle oldtype) {
  std::vector<LayoutBlock> blocks(blocklengths.size);
  Integer copies = 0;
  for (Integer index = 0; index < blocklengths.size; ++index) {
    blocks[index] = {recipe.checked().multiply(displacements[index], unit_bytes),
                     checked_blocklength(blocklengths, index)};
    copies = recipe.checked().add(copies, blocks[index].count);
  }
  return recipe.finish(checked_layout(indexed_layout(layout_of(oldtype), blocks)), {oldtype, copies});
}

void add_marks(TypeRecipe::Marks& marks, const Datatype& type, const LayoutField& field, Checked& checked) {
  if (field.count == 0) {
    return;
  }
  const FlatLayout& layout = *type.layout;
  const OffsetRange bounds = checked.spread({layout.lower_bound(), layout.upper_bound()}, field.offset,
                                            field.count, layout.extent());
  if (type.marks_lower_bound) {
    marks.lower = std::min(marks.lower.value_or(bounds.begin), bounds.begin);
  }
  if (type.marks_upper_bound) {
    marks.upper = std::max(marks.upper.value_or(bounds.end), bounds.end);
  }
}

}  // namespace

void type_dup(DatatypeHandle oldtype, DatatypeHandle& newtype) {
  const Datatype& old = datatype_of(oldtype, "oldtype");
  DatatypeHandle duplicate =
      TypeRecipe(Form::kOrdinary, symbol::kCombinerDup).finish(old.layout, {oldtype, 1});
  datatype_of(duplicate).committed = old.committed;
  try {
    old.attributes.copy(oldtype, datatype_of(duplicate).attributes, duplicate);
  } catch (...) {
    type_free(duplicate);
    newtype = predefined::kDatatypeNull;
    throw;
  }
  newtype = duplicate;
}

void type_contiguous(Form form, Integer count, DatatypeHandle oldtype, DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerContiguous);
  recipe.note_counts(count);
  newtype = finish_vector(recipe, count, 1, layout_of(oldtype).extent(), oldtype);
}

void type_vector(Form form, Integer count, Integer blocklength, Integer stride, DatatypeHandle oldtype,
                 DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerVector);
  recipe.note_counts(count, blocklength, stride);
  const Integer stride_bytes = recipe.checked().multiply(stride, layout_of(oldtype).extent());
  newtype = finish_vector(recipe, count, blocklength, stride_bytes, oldtype);
}

void type_create_hvector(Form form, Integer count, Integer blocklength, Integer stride,
                         DatatypeHandle oldtype, DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerHvector);
  recipe.note_counts(count, blocklength);
  recipe.note_addresses(stride);
  newtype = finish_vector(recipe, count, blocklength, stride, oldtype);
}

void type_indexed(Form form, Integer count, ArrayIn<Integer> blocklengths, ArrayIn<Integer> displacements,
                  DatatypeHandle oldtype, DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerIndexed);
  recipe.note_counts(count, blocklengths, displacements);
  newtype = finish_indexed(recipe, blocklengths, displacements, layout_of(oldtype).extent(), oldtype);
}

void type_create_hindexed(Form form, Integer count, ArrayIn<Integer> blocklengths,
                          ArrayIn<Integer> displacements, DatatypeHandle oldtype, DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerHindexed);
  recipe.note_counts(count, blocklengths);
  recipe.note_addresses(displacements);
  newtype = finish_indexed(recipe, blocklengths, displacements, 1, oldtype);
}

void type_create_indexed_block(Form form, Integer count, Integer blocklength, ArrayIn<Integer> displacements,
                               DatatypeHandle oldtype, DatatypeHandle& newtype) {
  checked_blocklength(blocklength);
  TypeRecipe recipe(form, symbol::kCombinerIndexedBlock);
  recipe.note_counts(count, blocklength, displacements);
  newtype = finish_indexed(recipe, filled_with(blocklength, count), displacements,
                           layout_of(oldtype).extent(), oldtype);
}

void type_create_hindexed_block(Form form, Integer count, Integer blocklength, ArrayIn<Integer> displacements,
                                DatatypeHandle oldtype, DatatypeHandle& newtype) {
  checked_blocklength(blocklength);
  TypeRecipe recipe(form, symbol::kCombinerHindexedBlock);
  recipe.note_counts(count, blocklength);
  recipe.note_addresses(displacements);
  newtype = finish_indexed(recipe, filled_with(blocklength, count), displacements, 1, oldtype);
}

void type_create_struct(Form form, Integer count, ArrayIn<Integer> blocklengths,
                        ArrayIn<Integer> displacements, ArrayIn<DatatypeHandle> types,
                        DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerStruct);
  recipe.note_counts(count, blocklengths);
  recipe.note_addresses(displacements);
  std::vector<LayoutField> fields;
  std::vector<TypePart> parts;
  TypeRecipe::Marks marks;
  for (Integer index = 0; index < count; ++index) {
    const Datatype& type = datatype_of(types[index], concat("array_of_types[", index, ']').c_str());
    const LayoutField field{displacements[index], checked_blocklength(blocklengths, index),
                            type.layout.get()};
    add_marks(marks, type, field, recipe.checked());
    fields.push_back(field);
    parts.push_back({types[index], blocklengths[index]});
  }
  newtype = recipe.finish(checked_layout(struct_layout(fields)), std::move(parts), marks);
}

void type_create_resized(Form form, DatatypeHandle oldtype, Integer lb, Integer extent,
                         DatatypeHandle& newtype) {
  TypeRecipe recipe(form, symbol::kCombinerResized);
  recipe.note_addresses(lb, extent);
  newtype =
      recipe.finish_resized(checked_layout(resized_layout(layout_of(oldtype), lb, extent)), {oldtype, 1});
}

}  // namespace weft::mpi
