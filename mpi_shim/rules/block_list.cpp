#include "mpi_shim/rules/block_list.h"

namespace weft::mpi {
namespace {

template <class T>
T element_of(const ArrayIn<T>& array, int index, const char* name) {
  non_null(array.elements, name);
  return array[index];
}

}  // namespace

BlockList BlockList::equal(const void* address, Integer count, DatatypeHandle datatype,
                           const BufferNames& names, bool follow) {
  BlockList list(follow ? Form::kFollowing : Form::kRepeated, address, {names, names.count});
  list.count_ = count;
  list.datatype_ = datatype;
  return list;
}

BlockList BlockList::varying(const void* address, Integers counts, Integers displacements,
                             DatatypeHandle datatype, const Names& names) {
  BlockList list(Form::kVarying, address, names);
  list.counts_ = counts;
  list.displacements_ = displacements;
  list.datatype_ = datatype;
  return list;
}

BlockList BlockList::typed(const void* address, Integers counts, Integers displacements, Datatypes datatypes,
                           const Names& names) {
  BlockList list(Form::kTyped, address, names);
  list.counts_ = counts;
  list.displacements_ = displacements;
  list.datatypes_ = datatypes;
  return list;
}

View BlockList::any_block(int index, const Staging& staging) const {
  const BufferNames& names = names_.buffer;
  const bool has_arrays = form_ >= Form::kVarying;
  const Integer count = has_arrays ? element_of(counts_, index, names.count) : count_;
  check_count(count, names.count);
  check_address(address_, 0, names.address);
  if (count == 0) {
    return {};
  }
  const DatatypeHandle datatype =
      form_ == Form::kTyped ? element_of(datatypes_, index, names.datatype) : datatype_;
  Integer offset = has_arrays ? element_of(displacements_, index, names_.displacements) : 0;
  bool overflows = form_ == Form::kFollowing && __builtin_mul_overflow(count, index, &offset);
  const auto dense_bytes = static_cast<Integer>(dense_bytes_of(datatype));
  if (form_ != Form::kTyped) {
    const Integer extent =
        dense_bytes != 0 ? dense_bytes : committed_datatype(datatype, names.datatype).layout->extent();
    overflows |= __builtin_mul_overflow(offset, extent, &offset);
    // Only a displacement in bytes, or a derived type, can hold an address for MPI_BOTTOM.
    check_address(address_, static_cast<std::size_t>(dense_bytes), names.address);
  }
  if (overflows) {
    reject(ErrorClass::kArg, "by ", names_.displacements, ", block ", index, " of ", names.address,
           " lies outside any address space");
  }
  return staging.view(displace(address_, offset), count, datatype, names);
}

}  // namespace weft::mpi
