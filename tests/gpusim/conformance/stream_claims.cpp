// The order of work in streams and graphs.

#include <atomic>

#include "tests/gpusim/conformance/claims.h"
#include "tests/gpusim/conformance/support.h"
#include "tests/gpusim/tests/kernels.h"

namespace weft::gpusim::test {
namespace {

// Has a kernel that holds up a stream until the gate opens, and then copies 42 to a word on the device.
class Streams {
 public:
  struct Pinned {
    unsigned gate = 0;
    unsigned source = 42;
    unsigned copy = 0;
  };

  Streams() {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, sizeof(Pinned)));
    pinned = new (memory) Pinned();
    check(cudaStreamCreate(&blocking));
    check(cudaStreamCreateWithFlags(&non_blocking, cudaStreamNonBlocking));
    check(cudaEventCreate(&event));
    check(cudaDeviceSynchronize());
  }
  Streams(const Streams&) = delete;
  Streams& operator=(const Streams&) = delete;

  ~Streams() {
    open_gate();
    cudaDeviceSynchronize();
    cudaEventDestroy(event);
    cudaStreamDestroy(blocking);
    cudaStreamDestroy(non_blocking);
    cudaFreeHost(pinned);
  }

  void hold_up(cudaStream_t stream) const {
    check(launch(copy_when_set, {.stream = stream}, &pinned->gate, &pinned->source, word.data()));
  }

  void open_gate() const { std::atomic_ref(pinned->gate).store(1, std::memory_order_release); }

  void copy_back(cudaStream_t stream) const {
    check(cudaMemcpyAsync(&pinned->copy, word.data(), sizeof(unsigned), cudaMemcpyDefault, stream));
  }

  void expect_copy_after_gate(cudaStream_t stream) const {
    copy_back(stream);
    expect(cudaStreamQuery(stream) == cudaErrorNotReady);
    open_gate();
    check(cudaStreamSynchronize(stream));
    expect(pinned->copy == pinned->source);
  }

  DeviceArray<unsigned> word{1};
  Pinned* pinned = nullptr;
  cudaStream_t blocking = nullptr;
  cudaStream_t non_blocking = nullptr;
  cudaEvent_t event = nullptr;
};

void work_runs_in_order_after_its_call_has_returned() {
  const Streams streams;
  streams.hold_up(streams.non_blocking);
  streams.expect_copy_after_gate(streams.non_blocking);
}

void the_legacy_stream_waits_for_blocking_streams() {
  const Streams streams;
  streams.hold_up(streams.blocking);
  streams.expect_copy_after_gate(nullptr);
}

void blocking_streams_wait_for_the_legacy_stream() {
  const Streams streams;
  streams.hold_up(nullptr);
  streams.expect_copy_after_gate(streams.blocking);
}

void an_event_orders_two_streams() {
  const Streams streams;
  streams.hold_up(streams.blocking);
  check(cudaEventRecord(streams.event, streams.blocking));
  check(cudaStreamWaitEvent(streams.non_blocking, streams.event, 0));
  expect(cudaEventQuery(streams.event) == cudaErrorNotReady);
  streams.expect_copy_after_gate(streams.non_blocking);
  check(cudaEventQuery(streams.event));
}

void a_stream_waits_for_a_value_and_writes_one() {
  const Streams streams;
  check(
      cuStreamWaitValue32(streams.non_blocking, address(&streams.pinned->gate), 1, CU_STREAM_WAIT_VALUE_GEQ));
  check(cuStreamWriteValue32(streams.non_blocking, address(streams.word.data()), streams.pinned->source, 0));
  streams.expect_copy_after_gate(streams.non_blocking);
}

void a_host_function_runs_in_stream_order() {
  const Streams streams;
  const auto add_one = [](void* word) { ++*static_cast<unsigned*>(word); };
  streams.hold_up(streams.non_blocking);
  check(cudaLaunchHostFunc(streams.non_blocking, add_one, &streams.pinned->source));
  streams.copy_back(streams.non_blocking);
  streams.open_gate();
  check(cudaStreamSynchronize(streams.non_blocking));
  expect(streams.pinned->copy == 42 && streams.pinned->source == 43);
}

// The graph forks into a second stream and joins it again.
void captured_work_runs_at_each_launch_and_not_before() {
  const Streams streams;
  streams.open_gate();
  check(cudaStreamBeginCapture(streams.non_blocking, cudaStreamCaptureModeGlobal));
  streams.hold_up(streams.non_blocking);
  check(cudaEventRecord(streams.event, streams.non_blocking));
  check(cudaStreamWaitEvent(streams.blocking, streams.event, 0));
  streams.copy_back(streams.blocking);
  check(cudaEventRecord(streams.event, streams.blocking));
  check(cudaStreamWaitEvent(streams.non_blocking, streams.event, 0));
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(streams.non_blocking, &graph));
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, 0));
  check(cudaGraphDestroy(graph));
  check(cudaDeviceSynchronize());
  expect(streams.pinned->copy == 0);

  for (const unsigned value : {5U, 6U}) {
    streams.pinned->source = value;
    check(cudaGraphLaunch(executable, streams.non_blocking));
    check(cudaStreamSynchronize(streams.non_blocking));
    expect(streams.pinned->copy == value);
  }
  check(cudaGraphExecDestroy(executable));
}

void waiting_for_a_capturing_stream_ends_the_capture() {
  const Streams streams;
  check(cudaStreamBeginCapture(streams.non_blocking, cudaStreamCaptureModeGlobal));
  const cudaError_t waited = cudaStreamSynchronize(streams.non_blocking);
  cudaGraph_t graph = nullptr;
  expect(cudaStreamEndCapture(streams.non_blocking, &graph) == cudaErrorStreamCaptureInvalidated);
  expect(waited == cudaErrorStreamCaptureUnsupported && graph == nullptr);
}

}  // namespace

std::vector<Claim> stream_claims() {
  return {
      {"WorkRunsInOrderAfterItsCallHasReturned", work_runs_in_order_after_its_call_has_returned},
      {"TheLegacyStreamWaitsForBlockingStreams", the_legacy_stream_waits_for_blocking_streams},
      {"BlockingStreamsWaitForTheLegacyStream", blocking_streams_wait_for_the_legacy_stream},
      {"AnEventOrdersTwoStreams", an_event_orders_two_streams},
      {"AStreamWaitsForAValueAndWritesOne", a_stream_waits_for_a_value_and_writes_one},
      {"AHostFunctionRunsInStreamOrder", a_host_function_runs_in_stream_order},
      {"CapturedWorkRunsAtEachLaunchAndNotBefore", captured_work_runs_at_each_launch_and_not_before},
      {"WaitingForACapturingStreamEndsTheCapture", waiting_for_a_capturing_stream_ends_the_capture},
  };
}

}  // namespace weft::gpusim::test
