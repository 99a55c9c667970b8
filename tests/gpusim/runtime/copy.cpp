// Copies and memsets.

#include "tests/gpusim/runtime/call.h"

namespace weft::gpusim::runtime {
namespace {

// An array has no pointer, so the driver refuses it.
CUDA_MEMCPY3D to_driver(const cudaMemcpy3DParms* given) {
  if (given == nullptr) {
    return {};
  }
  return {.srcXInBytes = given->srcPos.x,
          .srcY = given->srcPos.y,
          .srcZ = given->srcPos.z,
          .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = address(given->srcPtr.ptr),
          .srcPitch = given->srcPtr.pitch,
          .srcHeight = given->srcPtr.ysize,
          .dstXInBytes = given->dstPos.x,
          .dstY = given->dstPos.y,
          .dstZ = given->dstPos.z,
          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
          .dstDevice = address(given->dstPtr.ptr),
          .dstPitch = given->dstPtr.pitch,
          .dstHeight = given->dstPtr.ysize,
          .WidthInBytes = given->extent.width,
          .Height = given->extent.height,
          .Depth = given->extent.depth};
}

cudaMemcpy3DParms one_slice(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                            std::size_t row_bytes, std::size_t rows) {
  return {.srcPtr = {const_cast<void*>(from), from_pitch},
          .dstPtr = {to, to_pitch},
          .extent = {row_bytes, rows, 1}};
}

}  // namespace
}  // namespace weft::gpusim::runtime

using namespace weft::gpusim::runtime;

// With unified addresses the pointers decide the direction.
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t size_bytes, cudaMemcpyKind /*kind*/) {
  return call_in_context([&] { return cuMemcpy(address(to), address(from), size_bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t size_bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  return call_in_context([&] { return cuMemcpyAsync(address(to), address(from), size_bytes, stream); });
}

cudaError_t cudaMemset(void* pointer, int value, std::size_t size_bytes) {
  return call_in_context([&] { return cuMemsetD8(address(pointer), value, size_bytes); });
}

cudaError_t cudaMemsetAsync(void* pointer, int value, std::size_t size_bytes, cudaStream_t stream) {
  return call_in_context([&] { return cuMemsetD8Async(address(pointer), value, size_bytes, stream); });
}

cudaError_t cudaMemcpyPeer(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                           std::size_t size_bytes) {
  return forward(cuMemcpyDtoD, address(to), address(from), size_bytes);
}

cudaError_t cudaMemcpyPeerAsync(void* to, int /*to_device*/, const void* from, int /*from_device*/,
                                std::size_t size_bytes, cudaStream_t stream) {
  return forward(cuMemcpyDtoDAsync, address(to), address(from), size_bytes, stream);
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* parameters) {
  const CUDA_MEMCPY3D copy = to_driver(parameters);
  return forward(cuMemcpy3D, &copy);
}

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* parameters, cudaStream_t stream) {
  const CUDA_MEMCPY3D copy = to_driver(parameters);
  return forward(cuMemcpy3DAsync, &copy, stream);
}

cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                         std::size_t row_bytes, std::size_t rows, cudaMemcpyKind /*kind*/) {
  const cudaMemcpy3DParms copy = one_slice(to, to_pitch, from, from_pitch, row_bytes, rows);
  return cudaMemcpy3D(&copy);
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t row_bytes, std::size_t rows, cudaMemcpyKind /*kind*/,
                              cudaStream_t stream) {
  const cudaMemcpy3DParms copy = one_slice(to, to_pitch, from, from_pitch, row_bytes, rows);
  return cudaMemcpy3DAsync(&copy, stream);
}

cudaError_t cudaMemset2D(void* pointer, std::size_t pitch, int value, std::size_t row_bytes,
                         std::size_t rows) {
  return forward(cuMemsetD2D8, address(pointer), pitch, value, row_bytes, rows);
}

cudaError_t cudaMemset2DAsync(void* pointer, std::size_t pitch, int value, std::size_t row_bytes,
                              std::size_t rows, cudaStream_t stream) {
  return forward(cuMemsetD2D8Async, address(pointer), pitch, value, row_bytes, rows, stream);
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, std::size_t count,
                                   const cudaMemcpy3DParms* parameters) {
  const CUDA_MEMCPY3D copy = to_driver(parameters);
  return forward(cuGraphAddMemcpyNode, node, graph, dependencies, count, &copy, nullptr);
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                                     const cudaGraphNode_t* dependencies, std::size_t count, void* to,
                                     const void* from, std::size_t size_bytes, cudaMemcpyKind /*kind*/) {
  const cudaMemcpy3DParms copy = one_slice(to, 0, from, 0, size_bytes, 1);
  return cudaGraphAddMemcpyNode(node, graph, dependencies, count, &copy);
}
