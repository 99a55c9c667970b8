#include "mpi_shim/rules/buffers.h"

namespace weft::mpi {
namespace {

// Linux maps nothing in the first page. Data there means a null pointer, and not MPI_BOTTOM.
constexpr Integer kLowestAddress = 4096;

}  // namespace

View checked_derived_view(const void* address, Integer count, DatatypeHandle datatype,
                          const BufferNames& names) {
  check_count(count, names.count);
  if (count == 0 && datatype.is_null()) {
    return checked_buffer(address, 0, names.address);
  }
  const Datatype& type = committed_datatype(datatype, names.datatype);
  const OffsetRange span = checked_span(type, count, names.count);
  View view = view_of(address, *type.layout, static_cast<std::size_t>(count));
  const bool is_unusable = address == in_place() || (address == nullptr && span.begin < kLowestAddress);
  view.space =
      checked_buffer(is_unusable ? address : displace(address, span.begin), view.size, names.address).space;
  if (!view.on_host() && !view.is_contiguous()) {
    reject(ErrorClass::kUnsupportedOperation, names.address, " is in GPU memory, where ", names.datatype,
           " must be contiguous");
  }
  return view;
}

}  // namespace weft::mpi
