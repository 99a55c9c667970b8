// Copies. They return as early as CUDA's "API synchronization behavior" lets them.

#include <cstring>
#include <vector>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/rdma.h"
#include "tests/gpusim/driver/span.h"

namespace weft::gpusim {
namespace {

// Long enough for a program that does not wait for its upload to overtake it.
constexpr std::chrono::milliseconds kEarlyUploadDelay{2};

struct CopyRequest {
  Place to;
  Place from;
  Box box;
};

struct Copy {
  explicit Copy(const CopyRequest& request)
      : to(resolve(request.to, request.box)), from(resolve(request.from, request.box)), box(request.box) {}

  void move_bytes() const {
    for (std::size_t row = 0; row < box.rows * box.slices; ++row) {
      std::memmove(to.row(box, row), from.row(box, row), box.row_bytes);
    }
  }

  // Takes the source's bytes now, as the driver does with pageable memory.
  void stage() {
    staged = std::make_shared<std::vector<std::byte>>(box.size_bytes());
    Copy packing = *this;
    packing.to = {
        nullptr, staged->data(), {.row_pitch = box.row_bytes, .slice_pitch = box.row_bytes * box.rows}};
    packing.move_bytes();
    from = packing.to;
  }

  Span to;
  Span from;
  Box box;
  std::shared_ptr<std::vector<std::byte>> staged;
};

// Without peer access the driver takes a copy between two devices through the host.
std::uint64_t Counters::*link_between(const Allocation& to, const Allocation& from) {
  if (to.card() == from.card()) {
    return &Counters::bytes_within_device;
  }
  const bool is_direct = to.refusal_for(*from.context).empty() || from.refusal_for(*to.context).empty();
  return is_direct ? &Counters::bytes_peer_to_peer : &Counters::bytes_peer_through_host;
}

std::vector<Cost> costs_of(const Copy& copy) {
  const std::size_t size_bytes = copy.box.size_bytes();
  std::vector<Cost> costs = {{&Counters::copies, 1}};
  if (copy.to.is_on_device() && copy.from.is_on_device()) {
    costs.push_back({&Counters::bytes_device_to_device, size_bytes});
    costs.push_back({link_between(*copy.to.allocation, *copy.from.allocation), size_bytes});
  } else if (copy.to.is_on_device()) {
    costs.push_back({&Counters::bytes_host_to_device, size_bytes});
  } else if (copy.from.is_on_device()) {
    costs.push_back({&Counters::bytes_device_to_host, size_bytes});
  }
  return costs;
}

Step copy_step(const Copy& copy, std::chrono::microseconds least_delay = {}) {
  const auto run = [copy](Stream& stream) {
    if (are_alive(stream, "a copy", {&copy.to, &copy.from})) {
      land_rdma_writes({&copy.to, &copy.from});
      copy.move_bytes();
      are_alive(stream, "a copy", {&copy.to, &copy.from});
    }
  };
  return step_of(CU_GRAPH_NODE_TYPE_MEMCPY, {"a copy", run, costs_of(copy), least_delay});
}

void start_copy(Stream& stream, Copy copy) {
  const bool is_captured = capture_point(stream).has_value();
  if (!is_captured && copy.from.is_pageable() && !copy.to.is_pageable()) {
    copy.stage();
  }
  submit(stream, copy_step(copy));
  if (!is_captured && copy.to.is_pageable()) {
    stream.synchronize();
  }
}

void copy_synchronously(Stream& stream, Copy copy) {
  require_may_wait_for(stream);
  const bool may_return_early = copy.to.is_on_device() &&
                                !copy.to.asks_for_synchronous_memops(stream.context()) &&
                                !copy.from.asks_for_synchronous_memops(stream.context());
  if (may_return_early && machine().has_early_uploads && copy.from.is_pageable() &&
      copy.to.is_hidden_from_cpu()) {
    stream.synchronize();
    copy.stage();
    submit(stream, copy_step(copy, kEarlyUploadDelay));
    return;
  }
  submit(stream, copy_step(copy));
  if (!may_return_early || !copy.from.is_on_device()) {
    stream.synchronize();
  }
}

// With no stream it is the synchronous call.
void copy_in(std::optional<CUstream> stream_handle, const CopyRequest& request) {
  current_context();
  const auto stream = find_stream(stream_handle.value_or(nullptr));
  if (!request.box.is_empty()) {
    (stream_handle ? start_copy : copy_synchronously)(*stream, Copy(request));
  }
}

CUresult copy(Place to, Place from, std::size_t size_bytes, std::optional<CUstream> stream = {},
              const char* name = __builtin_FUNCTION()) {
  return call([&] { copy_in(stream, {to, from, {size_bytes}}); }, name);
}

// What UCX copies from the host to its own GPU, a network card would have written there.
void copy_for_network_card(CUstream stream_handle, const CopyRequest& request) {
  current_context();
  const auto stream = find_stream(stream_handle);
  Copy copy(request);
  if (copy.to.is_pageable() || copy.to.allocation->kind != Allocation::kDevice || copy.from.is_on_device()) {
    start_copy(*stream, copy);
    return;
  }
  copy.stage();
  const auto write = [copy](Stream& running) {
    if (are_alive(running, "a copy", {&copy.to})) {
      const std::lock_guard lock(driver().mutex);
      write_by_rdma(copy.to, *copy.staged);
    }
  };
  submit(*stream, step_of(CU_GRAPH_NODE_TYPE_MEMCPY, {"a copy", write, costs_of(copy)}));
}

Place on_host(const void* pointer) {
  return {reinterpret_cast<CUdeviceptr>(pointer), Side::kHost};
}

// Arrays are not simulated.
Place place_of(CUmemorytype type, const void* host, CUdeviceptr device) {
  require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
  return type == CU_MEMORYTYPE_HOST
             ? on_host(host)
             : Place{device, type == CU_MEMORYTYPE_DEVICE ? Side::kDevice : Side::kAny};
}

// The two forms of the parameters name their common fields alike.
template <class Parameters>
CopyRequest request_of(const Parameters* parameters) {
  require(parameters != nullptr);
  const Parameters& given = *parameters;
  CopyRequest request{place_of(given.dstMemoryType, given.dstHost, given.dstDevice),
                      place_of(given.srcMemoryType, given.srcHost, given.srcDevice),
                      {given.WidthInBytes, given.Height}};
  request.to.row_pitch = given.dstPitch;
  request.to.address += given.dstY * given.dstPitch + given.dstXInBytes;
  request.from.row_pitch = given.srcPitch;
  request.from.address += given.srcY * given.srcPitch + given.srcXInBytes;
  if constexpr (std::is_same_v<Parameters, CUDA_MEMCPY3D>) {
    request.box.slices = given.Depth;
    request.to.slice_pitch = given.dstHeight * given.dstPitch;
    request.to.address += given.dstZ * request.to.slice_pitch;
    request.from.slice_pitch = given.srcHeight * given.srcPitch;
    request.from.address += given.srcZ * request.from.slice_pitch;
  }
  return request;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes) {
  return copy({to, Side::kAny}, {from, Side::kAny}, size_bytes);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  if (size_bytes != 0 && is_network_card(__builtin_return_address(0))) {
    return call([&] { copy_for_network_card(stream, {{to, Side::kAny}, {from, Side::kAny}, {size_bytes}}); });
  }
  return copy({to, Side::kAny}, {from, Side::kAny}, size_bytes, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t size_bytes) {
  return copy({to}, on_host(from), size_bytes);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t size_bytes, CUstream stream) {
  return copy({to}, on_host(from), size_bytes, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t size_bytes) {
  return copy(on_host(to), {from}, size_bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  return copy(on_host(to), {from}, size_bytes, stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes) {
  return copy({to}, {from}, size_bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size_bytes, CUstream stream) {
  return copy({to}, {from}, size_bytes, stream);
}

// With unified addresses the pointers name their contexts.
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from, CUcontext /*from_context*/,
                      std::size_t size_bytes) {
  return copy({to}, {from}, size_bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from,
                           CUcontext /*from_context*/, std::size_t size_bytes, CUstream stream) {
  return copy({to}, {from}, size_bytes, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* parameters) {
  return call([&] { copy_in({}, request_of(parameters)); });
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* parameters) {
  return cuMemcpy2D(parameters);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* parameters, CUstream stream) {
  return call([&] { copy_in(stream, request_of(parameters)); });
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* parameters) {
  return call([&] { copy_in({}, request_of(parameters)); });
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* parameters, CUstream stream) {
  return call([&] { copy_in(stream, request_of(parameters)); });
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_MEMCPY3D* parameters, CUcontext /*context*/) {
  return call([&] {
    const CopyRequest request = request_of(parameters);
    require(!request.box.is_empty());
    add_node(node, graph, dependencies, count, copy_step(Copy(request)));
  });
}
