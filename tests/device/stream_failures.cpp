// Stream-ordered calls that fail, and the end of what they use.

#include <algorithm>
#include <array>
#include <csignal>
#include <optional>

#include "tests/device/test_stream.h"

namespace weft::test {
namespace {

void bad_arguments_queue_nothing(const Job& job) {
  constexpr int kTooLong = 64 << 20;
  const TestStream stream;
  const Filled buffer(Data(8));
  return_errors(job);
  const auto send = [&](const void* data, int count, int rank) {
    return MPIX_Send_on_stream(data, count, MPI_BYTE, rank, 0, job.comm, stream.get());
  };
  expect_error(send(buffer.data(), 8, job.size), {"MPIX_Send_on_stream", "dest"});
  expect_error(send(nullptr, 8, 0), {"null pointer"});
  expect_error(send(buffer.data(), kTooLong, 0), {"do not fit in their GPU allocation"});
  expect(send(buffer.data(), 8, MPI_PROC_NULL) == MPI_SUCCESS, "MPI_PROC_NULL was refused");
  if (const int device = select_gpu(); select_gpu(1) != device) {
    const Filled elsewhere(Data(8));
    expect_error(send(elsewhere.data(), 8, 0), {"but the stream belongs to GPU"});
  }
  select_gpu();
  expect(stream.finish() == MPI_SUCCESS, "a refused call failed again");
}

// The simulator gives out device addresses in rising order. It needs two GPUs.
void each_block_of_a_datatype_is_checked(const Job& job) {
  const TestStream stream;
  return_errors(job);
  const Data word = pattern(job.rank, 4);
  const Filled low(word);
  std::optional<Filled> middle(word);
  select_gpu(1);
  const Filled elsewhere(word);
  select_gpu();
  const Filled high(word);
  const Filled in(Data(12));
  const auto gather = [&](const void* first, const void* second, const void* third) {
    const std::array addresses{reinterpret_cast<MPI_Aint>(first), reinterpret_cast<MPI_Aint>(second),
                               reinterpret_cast<MPI_Aint>(third)};
    expect(addresses[1] == std::clamp(addresses[1], std::min(addresses[0], addresses[2]),
                                      std::max(addresses[0], addresses[2])),
           "the second block is at an end, so nothing was tested");
    MPI_Datatype blocks = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(3, 4, addresses.data(), MPI_BYTE, &blocks);
    MPI_Type_commit(&blocks);
    const int code = MPIX_Sendrecv_on_stream(MPI_BOTTOM, 1, blocks, job.rank, 0, in.data(), 12, MPI_BYTE,
                                             job.rank, 0, job.comm, stream.get());
    MPI_Type_free(&blocks);
    return code;
  };
  expect(gather(low.data(), middle->data(), high.data()) == MPI_SUCCESS, "three allocations were refused");
  expect(stream.finish() == MPI_SUCCESS, "the message from three allocations failed");
  const Data got = in.read();
  expect_same({got.begin() + 4, got.begin() + 8}, word, "the second block");

  expect_error(gather(low.data(), elsewhere.data(), high.data()), {"but the stream belongs to GPU"});
  const void* freed = middle->data();
  middle.reset();
  expect_error(gather(low.data(), freed, high.data()), {"is not on a GPU"});
  static const int kInTheProgram = 0;
  const int on_the_stack = 0;
  expect_error(gather(&kInTheProgram, low.data(), &on_the_stack), {"is on a GPU"});
}

void a_failure_is_reported_once_and_by_its_stream(const Job& job) {
  const TestStream stream;
  const TestStream bystander;
  const Filled out(pattern(job.rank, kLargeBytes));
  const Filled in(Data(100));
  return_errors(job);
  const auto truncate = [&] {
    const int code = MPIX_Sendrecv_on_stream(out.data(), kLargeBytes, MPI_BYTE, next_of(job), 4, in.data(),
                                             100, MPI_BYTE, previous_of(job), 4, job.comm, stream.get());
    expect(code == MPI_SUCCESS, message_of(code));
    check(cudaStreamSynchronize(stream.get()), "cudaStreamSynchronize");
  };
  const std::string name = concat("stream-ordered receive from rank ", previous_of(job), " with tag 4");
  truncate();
  expect(bystander.finish() == MPI_SUCCESS, "another stream has the failure");
  expect_error(stream.finish(), {name, "the buffer holds only 100"});
  expect(stream.finish() == MPI_SUCCESS, "the failure came twice");
  Data front = pattern(previous_of(job), kLargeBytes);
  front.resize(100);
  expect_same(in.read(), front, "the part that fits");

  truncate();
  expect_error(MPIX_Recv_on_stream(in.data(), 1, MPI_BYTE, 0, 0, job.comm, stream.get()), {name});
  expect(stream.finish() == MPI_SUCCESS, "the call that reported it was queued");
}

void a_graph_may_outlive_its_window(const Job& job) {
  const TestStream stream;
  const Filled buffer(Data(8));
  void* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, job.comm, &base, &window);
  return_errors(job);
  const auto put_at = [&](int offset) {
    MPIX_Put_on_stream(buffer.data(), 8, MPI_BYTE, 0, offset, 8, MPI_BYTE, window, stream.get());
  };
  put_at(0);
  expect_error(stream.finish(), {"stream-ordered put to rank 0", "epoch"});
  MPI_Win_lock_all(0, window);
  put_at(1);
  expect_error(stream.finish(), {"stream-ordered put to rank 0", "outside"});
  MPI_Win_unlock_all(window);

  const Captured graph(stream, [&] { put_at(0); });
  MPI_Win_free(&window);
  graph.launch(stream);
  expect_error(stream.finish(), {"stream-ordered put to rank 0", "the window has been freed"});
}

// Needs WEFT_GPU_STREAM_OPERATIONS=8, and no graph before it.
void a_graph_holds_its_operations_while_it_lives(const Job& job) {
  const TestStream stream;
  return_errors(job);
  const auto queue = [&] {
    return MPIX_Sendrecv_on_stream(nullptr, 0, MPI_BYTE, job.rank, 0, nullptr, 0, MPI_BYTE, job.rank, 0,
                                   job.comm, stream.get());
  };
  std::optional<Captured> graph;
  graph.emplace(stream, [&] {
    for (int call = 0; call < 8; ++call) {
      expect(queue() == MPI_SUCCESS, "call ", call, " was refused");
    }
  });
  graph->launch(stream);
  expect(stream.finish() == MPI_SUCCESS, "the graph failed");
  expect_error(queue(), {"WEFT_GPU_STREAM_OPERATIONS"});
  graph.reset();
  // CUDA tells of a graph's end some time later.
  for (int code = queue(); code != MPI_SUCCESS; code = queue()) {
    expect_error(code, {"WEFT_GPU_STREAM_OPERATIONS"});
  }
  expect(stream.finish() == MPI_SUCCESS, "the call after the graph failed");
}

// The last receive has no sender, and nobody asks for its failure.
void finalizing_completes_what_is_queued(const Job& job) {
  const TestStream stream;
  const Filled out(pattern(job.rank, kLargeBytes));
  const Filled in{Data(kLargeBytes)};
  const Filled replayed{Data(kLargeBytes)};
  const Captured graph(stream, [&] { stream.pass_on(job, out, replayed, kLargeBytes); });
  return_errors(job);
  stream.pass_on(job, out, in, kLargeBytes);
  graph.launch(stream);
  if (job.rank == 0) {
    MPIX_Recv_on_stream(nullptr, 0, MPI_BYTE, 1, 9, job.comm, stream.get());
  }
  const int code = MPI_Finalize();
  if (job.rank == 0) {
    expect_error(code, {"receive from rank 1 with tag 9", "finalized"});
  } else {
    expect(code == MPI_SUCCESS, message_of(code));
  }
  graph.launch(stream);
  check(cudaStreamSynchronize(stream.get()), "cudaStreamSynchronize after a launch that does nothing");
  for (const Filled* buffer : {&in, &replayed}) {
    expect_same(buffer->read(), pattern(previous_of(job), kLargeBytes), "the message");
  }
  leave("the stream drained");
}

void a_death_lets_the_stream_go_on(const Job& job) {
  const TestStream stream;
  const Filled out(pattern(job.rank, kLargeBytes));
  const Filled in{Data(kLargeBytes)};
  return_errors(job);
  stream.pass_on(job, out, in, kLargeBytes);
  stream.finish();
  if (job.rank == 1) {
    MPI_Probe(0, 0, job.comm, MPI_STATUS_IGNORE);
    std::raise(SIGKILL);
  }
  stream.pass_on(job, out, in, kLargeBytes);
  expect_error(stream.finish(), {"stream-ordered send to rank 1", "died"});
  MPIX_Recv_on_stream(in.data(), kLargeBytes, MPI_BYTE, 1, 0, job.comm, stream.get());
  expect_error(stream.finish(), {"stream-ordered receive from rank 1", "died"});
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize after the failure");
  leave("survived with a working GPU");
}

// The operation's kernel never starts.
void a_kernel_fault_fails_the_calls_behind_it(const Job& job) {
  const TestStream stream;
  const Filled buffer(Data(8));
  return_errors(job);
  const Gate gate(stream);
  add_on_stream(nullptr, nullptr, 8, stream.get());
  MPIX_Recv_on_stream(buffer.data(), 8, MPI_BYTE, 0, 0, job.comm, stream.get());
  gate.open();
  expect(cudaStreamSynchronize(stream.get()) == cudaErrorIllegalAddress, "the kernel did not fault");
  expect_error(MPIX_Check_stream(stream.get()), {"receive from rank 0", "the CUDA context has failed"});
  expect(MPI_Finalize() == MPI_SUCCESS, "MPI_Finalize failed");
  leave("finalized after the fault");
}

// The reset takes the stream along, so only finalizing can report the failure.
void a_reset_fails_the_calls_that_it_cancels(const Job& job) {
  const TestStream before;
  return_errors(job);
  MPIX_Recv_on_stream(nullptr, 0, MPI_BYTE, 0, 7, job.comm, before.get());
  check(cudaDeviceReset(), "cudaDeviceReset");
  const TestStream stream;
  const Filled out(pattern(job.rank, kLargeBytes));
  const Filled in{Data(kLargeBytes)};
  stream.pass_on(job, out, in, kLargeBytes);
  expect(stream.finish() == MPI_SUCCESS, "a call after the reset failed");
  expect_same(in.read(), pattern(previous_of(job), kLargeBytes), "the message");
  expect_error(MPI_Finalize(), {"receive from rank 0 with tag 7", "destroyed"});
  leave("finalized after the reset");
}

void a_stream_needs_the_service_thread(const Job& job) {
  return_errors(job);
  expect_error(MPIX_Prepare_stream(nullptr), {"WEFT_SERVICE_THREAD"});
}

}  // namespace

std::span<const Scenario> stream_failures() {
  static constexpr Scenario kScenarios[] = {
      {"BadArgumentsQueueNothing", bad_arguments_queue_nothing},
      {"EachBlockOfADatatypeIsChecked", each_block_of_a_datatype_is_checked},
      {"AFailureIsReportedOnceAndByItsStream", a_failure_is_reported_once_and_by_its_stream},
      {"AGraphMayOutliveItsWindow", a_graph_may_outlive_its_window},
      {"AGraphHoldsItsOperationsWhileItLives", a_graph_holds_its_operations_while_it_lives},
      {"FinalizingCompletesWhatIsQueued", finalizing_completes_what_is_queued},
      {"ADeathLetsTheStreamGoOn", a_death_lets_the_stream_go_on},
      {"AKernelFaultFailsTheCallsBehindIt", a_kernel_fault_fails_the_calls_behind_it},
      {"AResetFailsTheCallsThatItCancels", a_reset_fails_the_calls_that_it_cancels},
      {"AStreamNeedsTheServiceThread", a_stream_needs_the_service_thread},
  };
  return kScenarios;
}

}  // namespace weft::test
