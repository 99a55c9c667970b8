// Who hears of a stream-ordered call's failure, and who waits for the call.

#include <array>
#include <optional>
#include <thread>

#include "tests/device/test_stream.h"
#include "weft/runtime.h"
#include "weft/stream.h"

namespace weft::test {
namespace {

// A message to this rank that is too long for its receive. The tag tells the failures apart.
int queue_a_failure(const Job& job, cudaStream_t stream, int tag) {
  static std::array<char, 3> bytes{};
  return MPIX_Sendrecv_on_stream(bytes.data(), 2, MPI_BYTE, job.rank, tag, &bytes[2], 1, MPI_BYTE, job.rank,
                                 tag, job.comm, stream);
}

void fail(const Job& job, cudaStream_t stream, int tag) {
  const int code = queue_a_failure(job, stream, tag);
  expect(code == MPI_SUCCESS, "the call with tag ", tag, " gave: ", message_of(code));
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

// It needs two GPUs.
void each_default_stream_has_its_own_failure(const Job& job) {
  return_errors(job);
  fail(job, nullptr, 1);
  fail(job, cudaStreamPerThread, 2);
  select_gpu(1);
  fail(job, nullptr, 3);
  expect_error(MPIX_Check_stream(nullptr), {"tag 3"});
  const int device = select_gpu();
  int elsewhere = MPI_ERR_OTHER;
  std::thread([&] {
    cudaSetDevice(device);
    elsewhere = MPIX_Check_stream(cudaStreamPerThread);
  }).join();
  expect(elsewhere == MPI_SUCCESS, "another thread got: ", message_of(elsewhere));
  expect_error(MPIX_Check_stream(cudaStreamPerThread), {"tag 2"});
  expect_error(MPIX_Check_stream(cudaStreamLegacy), {"tag 1"});
}

void a_failure_waits_out_a_capture(const Job& job) {
  const TestStream stream;
  return_errors(job);
  fail(job, stream.get(), 1);
  const Captured graph(stream, [&] {
    expect(queue_a_failure(job, stream.get(), 2) == MPI_SUCCESS, "the captured call was refused");
    expect(MPIX_Check_stream(stream.get()) == MPI_SUCCESS, "the check in the capture failed");
  });
  expect_error(stream.finish(), {"tag 1"});
  const TestStream launcher;
  graph.launch(launcher);
  expect(launcher.finish() == MPI_SUCCESS, "the stream of the launch has the failure");
  expect_error(stream.finish(), {"tag 2"});
}

// The simulator gives a destroyed stream's handle to the next one.
void a_new_stream_inherits_no_failure(const Job& job) {
  return_errors(job);
  std::optional<TestStream> stream(std::in_place);
  cudaStream_t handle = stream->get();
  const Captured graph(*stream, [&] { queue_a_failure(job, handle, 2); });
  fail(job, handle, 1);
  stream.emplace();
  expect(stream->get() == handle, "the handle did not come back, so nothing was tested");
  graph.launch(*stream);
  expect(stream->finish() == MPI_SUCCESS, "the new stream has a failure of the old one");
  fail(job, handle, 3);
  expect_error(stream->finish(), {"tag 3"});
  expect_error(MPI_Finalize(), {"tag 1"});
  leave("finalizing told of the old stream");
}

// Only its target knows that nothing is attached to a dynamic window.
void a_put_and_a_plain_flush_lose_no_failure(const Job& job) {
  const TestStream stream;
  std::array<char, 8> attached{};
  const std::array<char, 8> source{};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, job.comm, &window);
  MPI_Win_attach(window, attached.data(), attached.size());
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  return_errors(job);
  const int next = next_of(job);
  auto good = reinterpret_cast<MPI_Aint>(attached.data());
  MPI_Sendrecv_replace(&good, 1, MPI_AINT, previous_of(job), 0, next, 0, job.comm, MPI_STATUS_IGNORE);
  const MPI_Aint bad = good + 8;
  const auto queue_put = [&](MPI_Aint address) {
    MPIX_Put_on_stream(source.data(), 8, MPI_BYTE, next, address, 8, MPI_BYTE, window, stream.get());
  };
  MPI_Win_lock_all(0, window);

  MPI_Put(source.data(), 8, MPI_BYTE, next, bad, 8, MPI_BYTE, window);
  queue_put(good);
  stream.finish();  // which hears of it too
  expect_error(MPI_Win_flush(next, window), {"put to rank"});

  for (int round = 0; round < 4; ++round) {
    queue_put(bad);
    do {
      const int code = MPI_Win_flush(next, window);
      expect(code == MPI_SUCCESS, "a plain flush got: ", message_of(code));
    } while (cudaStreamQuery(stream.get()) == cudaErrorNotReady);
    expect_error(stream.finish(), {"stream-ordered put to rank"});
  }
  queue_put(good);
  expect(stream.finish() == MPI_SUCCESS, "a failure came twice");
  expect(MPI_Win_unlock_all(window) == MPI_SUCCESS, "the epoch ended with the stream's failure");
  MPI_Win_free(&window);
}

// CUDA refuses to synchronise a context in which a stream is being captured.
void a_failed_wait_for_a_graph_is_reported(const Job& job) {
  const TestStream stream;
  const TestStream other;
  char byte = 0;
  void* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(1, 1, MPI_INFO_NULL, job.comm, &base, &window);
  return_errors(job);
  const Captured graph(
      stream, [&] { MPIX_Get_on_stream(&byte, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window, stream.get()); });
  check(cudaStreamBeginCapture(other.get(), cudaStreamCaptureModeRelaxed), "cudaStreamBeginCapture");
  MPI_Win_free(&window);
  cudaGraph_t spoilt = nullptr;
  expect(cudaStreamEndCapture(other.get(), &spoilt) != cudaSuccess, "nothing waited for the graph");
  cudaGetLastError();
  expect_error(stream.finish(), {"get from rank 0: waiting for its graph", "cuCtxSynchronize"});
}

// The native message is sent only once MPI_Finalize has returned in its receiver.
void mpi_finalizes_beside_a_native_call(const Job& job) {
  Runtime runtime;
  const TestStream for_mpi;
  const TestStream for_native;
  const Stream native(runtime.world(), for_native.get());
  const Data sent = pattern(0, kLargeBytes);
  const Filled out(sent);
  const Filled by_mpi{Data(kLargeBytes)};
  const Filled natively{Data(kLargeBytes)};
  for_mpi.pass_on(job, out, by_mpi, kLargeBytes);
  if (job.rank == 0) {
    native.receive({Rank{1}, {natively.data(), kLargeBytes}});
  }
  expect(MPI_Finalize() == MPI_SUCCESS, "MPI_Finalize failed");
  expect_same(by_mpi.read(), sent, "MPI's message");
  runtime.world().barrier();
  if (job.rank == 1) {
    native.send({Rank{0}, {out.data(), kLargeBytes}});
  }
  runtime.finalize();
  if (job.rank == 0) {
    expect_same(natively.read(), sent, "the native message");
  }
  leave("each API finished its own");
}

}  // namespace

std::span<const Scenario> stream_blame() {
  static constexpr Scenario kScenarios[] = {
      {"EachDefaultStreamHasItsOwnFailure", each_default_stream_has_its_own_failure},
      {"AFailureWaitsOutACapture", a_failure_waits_out_a_capture},
      {"ANewStreamInheritsNoFailure", a_new_stream_inherits_no_failure},
      {"APutAndAPlainFlushLoseNoFailure", a_put_and_a_plain_flush_lose_no_failure},
      {"AFailedWaitForAGraphIsReported", a_failed_wait_for_a_graph_is_reported},
      {"MpiFinalizesBesideANativeCall", mpi_finalizes_beside_a_native_call},
  };
  return kScenarios;
}

}  // namespace weft::test
