// Capture, graphs and user objects.

#include <atomic>
#include <functional>
#include <thread>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

cudaGraph_t capture(cudaStream_t stream, const std::function<void()>& body) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  body();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

// Also destroys the graph.
cudaGraphExec_t instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphDestroy(graph));
  return executable;
}

void order(cudaStream_t first, cudaStream_t second) {
  const cudaEvent_t event = new_event();
  check(cudaEventRecord(event, first));
  check(cudaStreamWaitEvent(second, event));
}

void count_call(void* calls) {
  ++*static_cast<int*>(calls);
}

void replay() {
  const cudaStream_t stream = new_stream();
  int* words = device_words(2);
  int* result = pinned_word();
  int calls = 0;
  const Counters before = *read_counters();
  const cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    check(cudaMemsetAsync(words + 1, 1, 1, stream));
    add_to_word<<<1, 1, 0, stream>>>(words, 5);
    check(cudaMemcpyAsync(result, words, sizeof(int), cudaMemcpyDefault, stream));
    check(cudaLaunchHostFunc(stream, count_call, &calls));
  }));
  check(cudaDeviceSynchronize());
  expect(*result == 0 && calls == 0 && read_counters()->launches == before.launches);
  for (int round = 0; round < 3; ++round) {
    check(cudaGraphLaunch(executable, new_stream()));
  }
  check(cudaGraphExecDestroy(executable));
  check(cudaDeviceSynchronize());
  const Counters after = *read_counters();
  expect(*result == 15 && calls == 3 && read(words + 1) == 1);
  expect(after.graph_launches == 3 && after.launches == before.launches + 3 &&
         after.copies == before.copies + 3);
}

void run_branches_side_by_side() {
  const cudaStream_t stream = new_stream();
  const cudaStream_t side = new_stream();
  int* words = device_words(2);
  const cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    set_word<<<1, 1, 0, stream>>>(words, 0);
    order(stream, side);
    wait_for_word<<<1, 1, 0, stream>>>(words);
    set_word<<<1, 1, 0, side>>>(words, 1);
    add_to_word<<<1, 1, 0, side>>>(words + 1, 1);
    order(side, stream);
    add_to_word<<<1, 1, 0, stream>>>(words + 1, 10);
  }));
  for (int round = 0; round < 50; ++round) {
    check(cudaGraphLaunch(executable, stream));
  }
  check(cudaStreamSynchronize(stream));
  expect(read(words + 1) == 550);
}

// The nodes are added in the reverse of their order.
void build_by_hand() {
  int* word = device_words();
  int* result = pinned_word();
  int value = 7;
  void* arguments[] = {&word, &value};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(add_to_word), 1, 1, 0, arguments};
  const cudaMemsetParams fill{word, 0, 100, sizeof(int), 1, 1};
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t nodes[3];
  check(cudaGraphCreate(&graph, 0));
  check(cudaGraphAddMemcpyNode1D(&nodes[2], graph, nullptr, 0, result, word, sizeof(int), cudaMemcpyDefault));
  check(cudaGraphAddKernelNode(&nodes[1], graph, nullptr, 0, &kernel));
  check(cudaGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill));
  check(cudaGraphAddDependencies(graph, nodes, nodes + 1, nullptr, 2));
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph));
  check(cudaGraphLaunch(executable, nullptr));
  check(cudaDeviceSynchronize());
  expect(*result == 107);
  check(cudaGraphAddDependencies(graph, nodes + 2, nodes, nullptr, 1));
  expect(cudaGraphInstantiate(&executable, graph) == cudaErrorInvalidValue);
}

void keep_a_user_object() {
  static std::atomic<bool> is_destroyed = false;
  const cudaStream_t stream = new_stream();
  volatile int* flag = pinned_word();
  cudaUserObject_t object = nullptr;
  check(cudaUserObjectCreate(
      &object, nullptr, [](void*) { is_destroyed = true; }, 1, cudaUserObjectNoDestructorSync));
  const cudaGraphExec_t executable = instantiate(capture(stream, [&] {
    cudaStreamCaptureStatus status;
    cudaGraph_t graph = nullptr;
    check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
    check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    wait_for_word<<<1, 1, 0, stream>>>(flag);
  }));
  check(cudaGraphLaunch(executable, stream));
  check(cudaGraphExecDestroy(executable));
  check(cudaUserObjectRetain(object));  // the running launch has kept it
  check(cudaUserObjectRelease(object));
  *flag = 1;
  while (!is_destroyed) {
    std::this_thread::yield();
  }
}

void replay_after_free() {
  const cudaStream_t stream = new_stream();
  int* words = device_words(2);
  const cudaGraphExec_t executable = instantiate(capture(
      stream, [&] { check(cudaMemcpyAsync(words, words + 1, sizeof(int), cudaMemcpyDefault, stream)); }));
  check(cudaFree(words));
  check(cudaGraphLaunch(executable, stream));
  print(cudaDeviceSynchronize());
}

// Prints what a call returns during a capture, and then what the capture's end returns.
void during_capture(const std::function<cudaError_t(cudaStream_t)>& call,
                    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
  const cudaStream_t stream = new_stream(cudaStreamDefault);
  check(cudaStreamBeginCapture(stream, mode));
  print(call(stream));
  cudaGraph_t graph = nullptr;
  print(cudaStreamEndCapture(stream, &graph));
}

cudaError_t allocate(cudaStream_t /*stream*/) {
  void* memory = nullptr;
  return cudaMalloc(&memory, 1);
}

template <cudaStreamCaptureMode kMode>
cudaError_t allocate_in_thread(cudaStream_t stream) {
  cudaError_t error = cudaSuccess;
  std::thread([&] {
    cudaStreamCaptureMode mode = kMode;
    check(cudaThreadExchangeStreamCaptureMode(&mode));
    error = allocate(stream);
  }).join();
  return error;
}

cudaError_t query_event(cudaStream_t stream) {
  const cudaEvent_t event = new_event();
  check(cudaEventRecord(event, stream));
  return cudaEventQuery(event);
}

cudaError_t wait_for_outside_event(cudaStream_t stream) {
  const cudaEvent_t event = new_event();
  check(cudaEventRecord(event, new_stream()));
  return cudaStreamWaitEvent(stream, event);
}

cudaError_t fork_without_joining(cudaStream_t stream) {
  const cudaStream_t side = new_stream();
  order(stream, side);
  return cudaLaunchHostFunc(side, count_call, nullptr);
}

cudaError_t use_legacy_stream(cudaStream_t /*stream*/) {
  return cudaLaunchHostFunc(nullptr, count_call, nullptr);
}

}  // namespace

Programs graph_programs() {
  constexpr auto kGlobal = cudaStreamCaptureModeGlobal;
  constexpr auto kLocal = cudaStreamCaptureModeThreadLocal;
  constexpr auto kRelaxed = cudaStreamCaptureModeRelaxed;
  return {
      {"replay", replay},
      {"branches", run_branches_side_by_side},
      {"graph-by-hand", build_by_hand},
      {"user-object", keep_a_user_object},
      {"replay-after-free", replay_after_free},
      {"capture-allocate", [] { during_capture(allocate, kLocal); }},
      {"relaxed-capture-allocate", [] { during_capture(allocate, kRelaxed); }},
      {"capture-thread", [] { during_capture(allocate_in_thread<kGlobal>); }},
      {"capture-relaxed-thread", [] { during_capture(allocate_in_thread<kRelaxed>); }},
      {"local-capture-thread", [] { during_capture(allocate_in_thread<kGlobal>, kLocal); }},
      {"capture-synchronize", [] { during_capture(cudaStreamSynchronize, kRelaxed); }},
      {"capture-query-event", [] { during_capture(query_event, kRelaxed); }},
      {"capture-outside-event", [] { during_capture(wait_for_outside_event); }},
      {"capture-unjoined", [] { during_capture(fork_without_joining); }},
      {"capture-legacy", [] { during_capture(use_legacy_stream); }},
  };
}

}  // namespace weft::gpusim::programs
