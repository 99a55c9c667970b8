#include "mpi_shim/rules/array_types.h"

#include <algorithm>

#include "host/layout/builders.h"
#include "mpi_shim/rules/type_recipe.h"

namespace weft::mpi {
namespace {

// The indexes taken from one dimension: `blocks` blocks of `block_length`, `period` apart and starting at
// `first`, and then a shorter block of `rest`.
struct Selection {
  Integer size = 0;
  Integer first = 0;
  Integer block_length = 0;
  Integer blocks = 1;
  Integer period = 0;
  Integer rest = 0;
};

// The result has the extent of the whole dimension.
LayoutPtr select(const FlatLayout& element, const Selection& selection, Checked& checked) {
  const auto bytes = [&](Integer elements) { return checked.multiply(elements, element.extent()); };
  const LayoutPtr blocks = checked_layout(
      vector_layout(element, selection.blocks, selection.block_length, bytes(selection.period)));
  const Integer rest_start = selection.rest == 0 ? 0 : selection.first + selection.blocks * selection.period;
  const LayoutField fields[] = {{bytes(selection.first), 1, blocks.get()},
                                {bytes(rest_start), static_cast<std::size_t>(selection.rest), &element}};
  return checked_layout(resized_layout(*checked_layout(struct_layout(fields)), 0, bytes(selection.size)));
}

DatatypeHandle finish_array(TypeRecipe& recipe, std::vector<Selection> selections, Integer order,
                            DatatypeHandle oldtype) {
  if (selections.empty()) {
    reject_value(ErrorClass::kArg, "ndims", 0, "but an array has at least one dimension");
  }
  if (order == symbol::kOrderC) {
    std::reverse(selections.begin(), selections.end());
  } else if (order != symbol::kOrderFortran) {
    reject_value(ErrorClass::kArg, "order", order, "which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN");
  }
  LayoutPtr layout = datatype_of(oldtype, "oldtype").layout;
  Integer copies = 1;
  for (const Selection& selection : selections) {
    layout = select(*layout, selection, recipe.checked());
    copies = recipe.checked().multiply(copies, selection.blocks * selection.block_length + selection.rest);
  }
  return recipe.finish_resized(layout, {oldtype, copies});
}

Integer positive_element(const char* name, ArrayIn<Integer> array, Integer index) {
  if (array[index] < 1) {
    reject_element(name, index, array[index], "which is not positive");
  }
  return array[index];
}

// Every distribution is a cyclic one with some block length.
Integer block_length_of(Integer size, Integer processes, ArrayIn<Integer> distribs, ArrayIn<Integer> dargs,
                        Integer dimension) {
  const Integer distribution = distribs[dimension];
  if (distribution == symbol::kDistributeNone) {
    return size;
  }
  if (distribution != symbol::kDistributeBlock && distribution != symbol::kDistributeCyclic) {
    reject_element("array_of_distribs", dimension, distribution, "which is not a distribution");
  }
  const Integer least = distribution == symbol::kDistributeBlock ? (size - 1) / processes + 1 : 1;
  const Integer length = dargs[dimension] == symbol::kDistributeDfltDarg ? least : dargs[dimension];
  if (length < least) {
    reject_element("array_of_dargs", dimension, length, concat("but its blocks need a length of ", least));
  }
  return length;
}

Selection deal_blocks(Integer size, Integer block_length, Integer processes, Integer coordinate) {
  const Integer whole_blocks = size / block_length;
  const Integer last_owner = whole_blocks % processes;
  Selection selection{.size = size,
                      .block_length = block_length,
                      .blocks = whole_blocks / processes + (coordinate < last_owner ? 1 : 0),
                      .rest = coordinate == last_owner ? size % block_length : 0};
  // These two are set only where they matter, and then they lie within the size.
  const Integer pieces = selection.blocks + (selection.rest == 0 ? 0 : 1);
  selection.first = pieces > 0 ? coordinate * block_length : 0;
  selection.period = pieces > 1 ? processes * block_length : 0;
  return selection;
}

}  // namespace

void type_create_subarray(Form form, Integer ndims, ArrayIn<Integer> sizes, ArrayIn<Integer> subsizes,
                          ArrayIn<Integer> starts, Integer order, DatatypeHandle oldtype,
                          DatatypeHandle& newtype) {
  std::vector<Selection> selections;
  for (Integer dimension = 0; dimension < ndims; ++dimension) {
    const Integer size = positive_element("array_of_sizes", sizes, dimension);
    const Integer subsize = subsizes[dimension];
    const Integer start = starts[dimension];
    if (subsize < 0 || subsize > size) {
      reject_element("array_of_subsizes", dimension, subsize, concat("which is not from 0 to ", size));
    }
    if (start < 0 || start > size - subsize) {
      reject_element("array_of_starts", dimension, start, concat("which is not from 0 to ", size - subsize));
    }
    selections.push_back({.size = size, .first = start, .block_length = subsize});
  }
  TypeRecipe recipe(form, symbol::kCombinerSubarray);
  recipe.note_integers(ndims);
  recipe.note_counts(sizes, subsizes, starts);
  recipe.note_integers(order);
  newtype = finish_array(recipe, std::move(selections), order, oldtype);
}

void type_create_darray(Form form, Integer size, Integer rank, Integer ndims, ArrayIn<Integer> gsizes,
                        ArrayIn<Integer> distribs, ArrayIn<Integer> dargs, ArrayIn<Integer> psizes,
                        Integer order, DatatypeHandle oldtype, DatatypeHandle& newtype) {
  if (rank < 0 || rank >= size) {
    reject_value(ErrorClass::kRank, "rank", rank, "but size is ", size);
  }
  std::vector<Selection> selections(ndims);
  Integer grid_size = 1;
  // The grid of processes is in C's order, whatever the array's is.
  for (Integer dimension = ndims - 1; dimension >= 0 && grid_size <= size; --dimension) {
    const Integer length = positive_element("array_of_gsizes", gsizes, dimension);
    const Integer processes = positive_element("array_of_psizes", psizes, dimension);
    const Integer block_length = block_length_of(length, processes, distribs, dargs, dimension);
    selections[dimension] = deal_blocks(length, block_length, processes, rank / grid_size % processes);
    grid_size *= processes;
  }
  if (grid_size != size) {
    reject_value(ErrorClass::kArg, "size", size, "which is not the product of array_of_psizes");
  }
  TypeRecipe recipe(form, symbol::kCombinerDarray);
  recipe.note_integers(size, rank, ndims);
  recipe.note_counts(gsizes);
  recipe.note_integers(distribs, dargs, psizes, order);
  newtype = finish_array(recipe, std::move(selections), order, oldtype);
}

}  // namespace weft::mpi
