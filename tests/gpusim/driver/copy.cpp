// Copies and memsets. They return as early as CUDA's "API synchronization behavior" lets them.

#include <algorithm>
#include <cstring>
#include <vector>

#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/arena.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

// One side of a copy.
struct Span {
  AllocationPointer allocation;  // null for pageable memory
  std::byte* data = nullptr;

  bool is_pageable() const { return allocation == nullptr; }
  bool is_on_device() const { return allocation != nullptr && !allocation->is_on_host(); }
};

// What the caller says that an address is.
enum class Side : std::uint8_t { kAny, kHost, kDevice };

struct End {
  End(CUdeviceptr pointer, Side stated = Side::kDevice) : address(pointer), side(stated) {}
  End(const void* pointer) : address(reinterpret_cast<CUdeviceptr>(pointer)), side(Side::kHost) {}

  CUdeviceptr address;
  Side side;
};

// A range may go on through further pieces of a reservation.
bool covers(const Allocation& first, std::uint64_t start, std::size_t size_bytes) {
  if (first.kind != Allocation::kMapped) {
    return first.window.holds(start, size_bytes);
  }
  for (std::uint64_t next = start; next - start < size_bytes;) {
    const AllocationPointer piece = allocations().find(next);
    if (piece == nullptr || piece->granted_devices.none()) {
      return false;
    }
    next = piece->window.base + piece->window.size_bytes;
  }
  return true;
}

Span resolve(End end, std::size_t size_bytes) {
  AllocationPointer allocation = allocations().find(end.address);
  if (allocation == nullptr) {
    require(end.side != Side::kDevice && end.address != 0 && !Arena::holds(end.address));
    return {nullptr, reinterpret_cast<std::byte*>(end.address)};
  }
  require(covers(*allocation, end.address, size_bytes));
  require(end.side != Side::kHost || !allocation->is_hidden_from_cpu());
  std::byte* data = allocation->bytes_at(end.address);
  return {std::move(allocation), data};
}

bool asks_for_synchronous_memops(const Span& span, const Stream& stream) {
  const bool by_context = (stream.context().flags & CU_CTX_SYNC_MEMOPS) != 0;
  return by_context || (span.allocation != nullptr && span.allocation->synchronous_memops);
}

void count(const Span& to, const Span& from, std::size_t size_bytes) {
  Counters& counters = driver().counters;
  if (to.is_on_device()) {
    (from.is_on_device() ? counters.bytes_device_to_device : counters.bytes_host_to_device) += size_bytes;
  } else if (from.is_on_device()) {
    counters.bytes_device_to_host += size_bytes;
  }
}

// With no stream it is the synchronous call.
CUresult copy(End destination, End source, std::size_t size_bytes,
              std::optional<CUstream> stream_handle = {}) {
  return call([&] {
    const auto stream = find_stream(stream_handle.value_or(nullptr));
    if (size_bytes == 0) {
      return;
    }
    const Span to = resolve(destination, size_bytes);
    const Span from = resolve(source, size_bytes);
    count(to, from, size_bytes);

    const bool may_return_early = to.is_on_device() && from.is_on_device() &&
                                  !asks_for_synchronous_memops(to, *stream) &&
                                  !asks_for_synchronous_memops(from, *stream);
    const bool waits = stream_handle ? to.is_pageable() : !may_return_early;
    if (from.is_pageable() && !waits) {
      stream->enqueue([to, staged = std::vector(from.data, from.data + size_bytes)] {
        std::memcpy(to.data, staged.data(), staged.size());
      });
      return;
    }
    stream->enqueue([to, from, size_bytes] { std::memmove(to.data, from.data, size_bytes); });
    if (waits) {
      stream->synchronize();
    }
  });
}

template <class Word>
CUresult fill(CUdeviceptr pointer, Word value, std::size_t count,
              std::optional<CUstream> stream_handle = {}) {
  return call([&] {
    const auto stream = find_stream(stream_handle.value_or(nullptr));
    if (count == 0) {
      return;
    }
    require(pointer % sizeof(Word) == 0 && count <= SIZE_MAX / sizeof(Word));
    const Span span = resolve(pointer, count * sizeof(Word));
    stream->enqueue([span, value, count] { std::fill_n(reinterpret_cast<Word*>(span.data), count, value); });
    if (!stream_handle &&
        (!span.allocation->is_hidden_from_cpu() || asks_for_synchronous_memops(span, *stream))) {
      stream->synchronize();
    }
  });
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes) {
  return copy({to, Side::kAny}, {from, Side::kAny}, size_bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, std::size_t size_bytes,
                           CUstream stream) {
  return copy(to, from, size_bytes, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  return copy({to, Side::kAny}, {from, Side::kAny}, size_bytes, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size_bytes) {
  return copy(to, from, size_bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size_bytes, CUstream stream) {
  return copy(to, from, size_bytes, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size_bytes) {
  return copy(to, from, size_bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  return copy(to, from, size_bytes, stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes) {
  return copy(to, from, size_bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  return copy(to, from, size_bytes, stream);
}

CUresult cuMemsetD8(CUdeviceptr pointer, unsigned char value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD8Async(CUdeviceptr pointer, unsigned char value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}

CUresult cuMemsetD16(CUdeviceptr pointer, unsigned short value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD16Async(CUdeviceptr pointer, unsigned short value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}

CUresult cuMemsetD32(CUdeviceptr pointer, unsigned value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD32Async(CUdeviceptr pointer, unsigned value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}
