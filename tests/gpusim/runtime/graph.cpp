// Capture, graphs and user objects. The runtime's structures have the layout of the driver's.

#include "tests/gpusim/runtime/call.h"

using namespace weft::gpusim::runtime;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return forward(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return forward(cuStreamEndCapture, stream, graph);
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return forward(cuStreamIsCapturing, stream, reinterpret_cast<CUstreamCaptureStatus*>(status));
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** dependencies,
                                     const cudaGraphEdgeData** edge_data, std::size_t* count) {
  return forward(cuStreamGetCaptureInfo, stream, reinterpret_cast<CUstreamCaptureStatus*>(status),
                 reinterpret_cast<cuuint64_t*>(id), graph, dependencies,
                 reinterpret_cast<const CUgraphEdgeData**>(edge_data), count);
}

cudaError_t cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                const cudaGraphEdgeData* edge_data, std::size_t count,
                                                unsigned flags) {
  return forward(cuStreamUpdateCaptureDependencies, stream, nodes,
                 reinterpret_cast<const CUgraphEdgeData*>(edge_data), count, flags);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return call(
      [&] { return cuThreadExchangeStreamCaptureMode(reinterpret_cast<CUstreamCaptureMode*>(mode)); });
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned flags) {
  return forward(cuGraphCreate, graph, flags);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return forward(cuGraphDestroy, graph);
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies, std::size_t count) {
  return forward(cuGraphAddEmptyNode, node, graph, dependencies, count);
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                 const cudaGraphNode_t* dependencies, std::size_t count,
                                 const cudaHostNodeParams* parameters) {
  return forward(cuGraphAddHostNode, node, graph, dependencies, count,
                 reinterpret_cast<const CUDA_HOST_NODE_PARAMS*>(parameters));
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, std::size_t count,
                                   const cudaMemsetParams* parameters) {
  return forward(cuGraphAddMemsetNode, node, graph, dependencies, count,
                 reinterpret_cast<const CUDA_MEMSET_NODE_PARAMS*>(parameters), nullptr);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* dependencies, std::size_t count,
                                   const cudaKernelNodeParams* given) {
  if (given == nullptr) {
    return record(CUDA_ERROR_INVALID_VALUE);
  }
  return with_kernel(given->func, [&](CUfunction function) {
    const dim3 grid = given->gridDim;
    const dim3 block = given->blockDim;
    const CUDA_KERNEL_NODE_PARAMS parameters{function,
                                             grid.x,
                                             grid.y,
                                             grid.z,
                                             block.x,
                                             block.y,
                                             block.z,
                                             given->sharedMemBytes,
                                             given->kernelParams,
                                             given->extra};
    return cuGraphAddKernelNode(node, graph, dependencies, count, &parameters);
  });
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, const cudaGraphEdgeData* edge_data,
                                     std::size_t count) {
  return forward(cuGraphAddDependencies, graph, from, to, reinterpret_cast<const CUgraphEdgeData*>(edge_data),
                 count);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return forward(cuGraphGetNodes, graph, nodes, count);
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  return forward(cuGraphNodeGetType, node, reinterpret_cast<CUgraphNodeType*>(type));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return forward(cuGraphInstantiate, executable, graph, flags);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward(cuGraphInstantiate, executable, graph, flags);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward(cuGraphUpload, executable, stream);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward(cuGraphLaunch, executable, stream);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return forward(cuGraphExecDestroy, executable);
}

cudaError_t cudaUserObjectCreate(cudaUserObject_t* object, void* argument, cudaHostFn_t destroy,
                                 unsigned count, unsigned flags) {
  return forward(cuUserObjectCreate, object, argument, destroy, count, flags);
}

cudaError_t cudaUserObjectRetain(cudaUserObject_t object, unsigned count) {
  return forward(cuUserObjectRetain, object, count);
}

cudaError_t cudaUserObjectRelease(cudaUserObject_t object, unsigned count) {
  return forward(cuUserObjectRelease, object, count);
}

cudaError_t cudaGraphRetainUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count,
                                      unsigned flags) {
  return forward(cuGraphRetainUserObject, graph, object, count, flags);
}

cudaError_t cudaGraphReleaseUserObject(cudaGraph_t graph, cudaUserObject_t object, unsigned count) {
  return forward(cuGraphReleaseUserObject, graph, object, count);
}
