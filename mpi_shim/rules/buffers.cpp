#include "mpi_shim/rules/buffers.h"

#include "host/base/flatten.h"
#include "host/layout/cursor.h"
#include "host/layout/pack.h"
#include "host/memory/copy.h"

namespace weft::mpi {
namespace {

// Linux maps nothing in the first page. Data there means a null pointer, and not MPI_BOTTOM.
constexpr Integer kLowestAddress = 4096;

// The CPU would crash on a GPU's part of the data, and a kernel on the host's. With MPI_BOTTOM the parts may
// be anywhere. Other data lies in one allocation, unless it runs over the end.
void check_one_space(const View& view, OffsetRange span, const BufferNames& names) {
  runtime::Instance& instance = *process().instance;
  if (!instance.gpu_available()) {
    return;
  }
  const void* first = displace(view.origin, span.begin);
  const auto check_byte = [&](const void* byte) {
    if (instance.classify(byte, 1).space != view.space) {
      reject(ErrorClass::kBuffer, "the data of ", names.address, " lies in both host and GPU memory, at ",
             first, " and at ", byte);
    }
    if (!view.on_host() && !view.space->are_on_one_device(first, byte)) {
      reject(ErrorClass::kBuffer, "the data of ", names.address, " lies on two GPUs, at ", first, " and at ",
             byte);
    }
  };
  check_byte(displace(view.origin, span.end - 1));
  if (view.origin != nullptr) {
    return;
  }
  std::uintptr_t checked_page = 0;
  Cursor(view).consume(view.layout->size_bytes(), [&](const Runs& runs) {
    std::byte* const last = displace(runs.first, static_cast<std::int64_t>(runs.count - 1) * runs.stride);
    for (const std::byte* byte : {runs.first, last}) {
      const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(byte) / kLowestAddress;
      if (std::exchange(checked_page, page) != page) {
        check_byte(byte);
      }
    }
  });
}

struct Shape {
  View view;
  OffsetRange span;  // from the address that the program gave
};

Shape checked_shape(const void* address, Integer count, DatatypeHandle datatype, const BufferNames& names) {
  check_count(count, names.count);
  if (count == 0 && datatype.is_null()) {
    check_address(address, 0, names.address);
    return {Buffer::host(address, 0)};
  }
  const Datatype& type = committed_datatype(datatype, names.datatype);
  const OffsetRange span = checked_span(type, count, names.count);
  const View view = view_of(address, *type.layout, static_cast<std::size_t>(count));
  if (address != nullptr || span.begin < kLowestAddress) {
    check_address(address, view.size, names.address);
  }
  return {view, span};
}

}  // namespace

View unclassified_view(const void* address, Integer count, DatatypeHandle datatype,
                       const BufferNames& names) {
  return checked_shape(address, count, datatype, names).view;
}

WEFT_FLATTEN View checked_derived_view(const void* address, Integer count, DatatypeHandle datatype,
                                       const BufferNames& names) {
  auto [view, span] = checked_shape(address, count, datatype, names);
  view.space = process().instance->classify(displace(address, span.begin), view.size).space;
  if (!view.is_contiguous()) {
    check_one_space(view, span, names);
  }
  return view;
}

void copy_data(const View& to, const View& from) {
  if (to.on_host() && from.on_host()) {
    copy_view(to, from);
    return;
  }
  check(process().instance->check_may_block());
  // Another thread may free the datatypes during the wait.
  const LayoutPtr layouts[] = {retain_layout(to), retain_layout(from)};
  check(copy_and_wait(process().lane(), to, from));
}

}  // namespace weft::mpi
