// Collectives as kernels on streams and on registered buffers. The jobs count the paths in the log.

#include <csignal>
#include <list>
#include <thread>

#include "tests/device/native_stream.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

// Counts of ints: one goes as packets, and one takes several blocks and rounds.
constexpr std::size_t kShort = 37;
constexpr std::size_t kLong = 40001;
// If it is too short, a test misses a fault, but does not fail.
constexpr std::chrono::milliseconds kTimeToOvertake{300};

void run_on(const Queue& queue, const Practice& practice) {
  queue.stream.run(practice.call());
  queue.finish();
  practice.expect_done();
}

void warm_up(const Job& job, const Queue& queue) {
  run_on(queue, Practice({Exercise::kAllreduce, job.size, 0, kShort}, job.rank));
}

// ---- Registered buffers

void registered_buffers_are_used_in_place(const Job& job) {
  const Queue queue;
  constexpr std::array<Sync, 3> kTerms{Sync(), {Sync::kNone, Sync::kNone}, {Sync::kAll, Sync::kAll}};
  std::size_t turn = 0;
  for (int kind = 0; kind < Exercise::kGatherv; ++kind) {
    for (const bool in_place : {false, true}) {
      const Practice practice({static_cast<Exercise::Kind>(kind), job.size, kind % job.size, 1003, in_place},
                              job.rank);
      const auto window = Window<int>::register_memory(queue.runtime.world(), practice.array());
      const Collective call = practice.call().in(window).with(kTerms[turn++ % kTerms.size()]);
      queue.runtime.world().run(call);
      queue.runtime.world().barrier();
      practice.expect_done();
      practice.reset();
      queue.runtime.world().barrier();
      queue.stream.run(call);
      queue.finish();
      window.free();
      practice.expect_done();
    }
  }
}

void buffers_at_other_offsets_are_an_error(const Job& job) {
  const Queue queue;
  const Filled buffer{Data(2 * kLong * sizeof(int))};
  const auto window = Window<int>::register_memory(queue.runtime.world(), span_of<int>(buffer, 2 * kLong));
  const std::span<int> data = window.local().subspan(job.rank, kLong);
  queue.stream.run(Collective::allreduce(data, data, Op::kSum).in(window));
  expect_thrown([&] { queue.finish(); }, {"ranks disagree"});
  window.free();
  warm_up(job, queue);
}

// Its launches would otherwise write to what the other ranks may have freed.
void a_graph_fails_once_its_window_is_freed(const Job& job) {
  const Queue queue;
  const Practice practice({Exercise::kAllreduce, job.size, 0, kLong}, job.rank);
  const auto window = Window<int>::register_memory(queue.runtime.world(), practice.array());
  const Captured graph(queue.cuda, [&] { queue.stream.run(practice.call().in(window)); });
  graph.launch(queue.cuda);
  window.free();
  practice.expect_done();
  practice.reset();
  queue.runtime.world().barrier();
  graph.launch(queue.cuda);
  expect_thrown([&] { queue.finish(); }, {"has freed its window"});
  queue.runtime.world().barrier();
  practice.expect_untouched();
  warm_up(job, queue);
}

// Whatever runs the call.
void freeing_a_window_waits_for_its_collectives(const Job& job) {
  const Queue queue;
  const Practice practice({Exercise::kAllreduce, job.size, 0, kLong}, job.rank);
  const auto window = Window<int>::register_memory(queue.runtime.world(), practice.array());
  queue.stream.run(practice.call().in(window));
  window.free();
  practice.expect_done();
  queue.finish();
}

// ---- Costs, which only the simulator counts

gpusim::Counters expect_one_launch(const Queue& queue, const Collective& call) {
  const gpusim::Counters before = gpusim::read_counters().value();
  queue.stream.run(call);
  const gpusim::Counters queued = gpusim::read_counters().value();
  expect(queued.stream_synchronizations == before.stream_synchronizations &&
             queued.device_synchronizations == before.device_synchronizations,
         "the call synchronised");
  queue.finish();
  const gpusim::Counters after = gpusim::read_counters().value();
  expect(after.launches == before.launches + 1, "it took ", after.launches - before.launches, " launches");
  expect(after.copies == before.copies && after.allocations == before.allocations, "it copied or allocated");
  const auto difference = [](const gpusim::LinkBytes& end, const gpusim::LinkBytes& start) {
    return gpusim::LinkBytes{end.own - start.own, end.peer - start.peer, end.host - start.host};
  };
  gpusim::Counters moved;
  moved.kernel_reads = difference(after.kernel_reads, before.kernel_reads);
  moved.kernel_writes = difference(after.kernel_writes, before.kernel_writes);
  expect(moved.kernel_writes.host < 64, "it wrote ", moved.kernel_writes.host, " bytes to the host");
  return moved;
}

void a_warm_allreduce_on_a_stream_is_one_kernel(const Job& job) {
  const Queue queue;
  warm_up(job, queue);
  for (const std::size_t count : {kShort, kLong}) {
    const Practice practice({Exercise::kAllreduce, job.size, 0, count}, job.rank);
    expect_one_launch(queue, practice.call());
    practice.expect_done();
  }
}

void a_registered_allreduce_moves_little_more_than_it_must(const Job& job) {
  const Queue queue;
  const Practice practice({Exercise::kAllreduce, job.size, 0, kLong}, job.rank);
  const auto window = Window<int>::register_memory(queue.runtime.world(), practice.array());
  queue.stream.run(practice.call().in(window));
  queue.finish();
  practice.reset();
  const gpusim::Counters moved = expect_one_launch(queue, practice.call().in(window));
  const double share_bytes = static_cast<double>(kLong * sizeof(int)) / job.size;
  const double ratio = static_cast<double>(moved.kernel_reads.peer + moved.kernel_writes.peer) /
                       (2 * (job.size - 1) * share_bytes);
  expect(ratio > 0.95 && ratio < 1.05, "the links carried ", ratio, " times what is needed");
  expect(static_cast<double>(moved.kernel_writes.own) < 1.05 * share_bytes,
         "it staged data in its own memory");
  window.free();
  practice.expect_done();
}

// ---- Groups

void small_calls_of_a_kind_share_a_launch(const Job& job) {
  const Queue queue;
  warm_up(job, queue);
  std::list<Practice> practices;
  for (std::size_t count = 0; count < 7; ++count) {
    for (const Exercise::Kind kind :
         {Exercise::kAllreduce, Exercise::kBroadcast, Exercise::kAllgather, Exercise::kReduce}) {
      practices.emplace_back(Exercise(kind, job.size, job.size - 1, 3 * count, count % 2 == 0), job.rank);
    }
  }
  practices.emplace_back(Exercise(Exercise::kAllreduce, job.size, 0, 4099), job.rank);
  practices.emplace_back(Exercise(Exercise::kAlltoall, job.size, 0, 1), job.rank);
  std::vector<Collective> calls;
  std::ranges::transform(practices, std::back_inserter(calls), &Practice::call);

  const auto before = gpusim::read_counters();
  queue.stream.run_together(calls);
  queue.finish();
  if (const auto after = gpusim::read_counters()) {
    expect(after->launches == before->launches + 6, "it took ", after->launches - before->launches,
           " launches");
  }
  std::ranges::for_each(practices, &Practice::expect_done);
}

// ---- Several streams

enum class Way : std::uint8_t { kQueued, kGraph, kBlocking };

struct TwoSums {
  std::size_t count;
  Way first = Way::kQueued;
  Way second = Way::kQueued;
  bool is_one_team = false;
  bool should_wait = true;
};

// Issues a sum behind a closed gate, and on another stream the sum of its results. The gate opens once the
// second has ended, or has had time to. Its result tells whether it has waited for the first.
void expect_order(const Job& job, const TwoSums& sums) {
  const Queue first;
  const TestStream cuda;
  const Team team = sums.is_one_team ? first.runtime.world() : first.runtime.world().duplicate();
  const Stream second(team, cuda.get());
  const Filled buffer(data_of(std::vector(sums.count, 1)));
  const Filled result(data_of(std::vector(sums.count, 0)));
  const std::span<int> data = span_of<int>(buffer, sums.count);
  const Collective second_sum = Collective::allreduce(data, span_of<int>(result, sums.count), Op::kSum);
  const auto queue_first = [&] { first.stream.run(Collective::allreduce(data, data, Op::kSum)); };
  const auto queue_second = [&] { second.run(second_sum); };
  warm_up(job, first);
  queue_second();
  cuda.finish();
  team.run(second_sum);

  std::list<Captured> graphs;
  const Gate gate(first.cuda);
  sums.first == Way::kGraph ? graphs.emplace_back(first.cuda, queue_first).launch(first.cuda) : queue_first();
  {
    const std::jthread opener([&] {
      if (sums.should_wait) {
        std::this_thread::sleep_for(kTimeToOvertake);
        gate.open();
      }
    });
    if (sums.second == Way::kGraph) {
      graphs.emplace_back(cuda, queue_second).launch(cuda);
    } else {
      sums.second == Way::kBlocking ? team.run(second_sum) : queue_second();
    }
    cuda.finish();
  }
  gate.open();
  first.finish();
  second.check();
  expect(result.read() == data_of(std::vector(sums.count, sums.should_wait ? job.size * job.size : job.size)),
         "sums of ", sums.count, " in the ways ", static_cast<int>(sums.first), " and ",
         static_cast<int>(sums.second), " ran in the wrong order");
}

// With WEFT_GPU_BLOCKS=2, of which a long sum takes both.
void calls_fit_the_cap_together_or_keep_their_order(const Job& job) {
  for (const Way first : {Way::kQueued, Way::kGraph}) {
    for (const Way second : {Way::kQueued, Way::kGraph, Way::kBlocking}) {
      expect_order(job, {kLong, first, second});
    }
    expect_order(job, {kShort, first, Way::kBlocking, false, false});
    expect_order(job, {.count = kShort, .first = first, .is_one_team = true});
  }
  expect_order(job, {.count = kShort, .should_wait = false});
}

// With WEFT_GPU_BLOCKS=2. MPI allows the ranks' threads to call in either order.
void blocking_calls_of_two_threads_share_the_cap(const Job& job) {
  const Runtime runtime({.threads = RuntimeOptions::Threads::kMultiple});
  const auto work = [&](const Team& team) {
    select_gpu();
    const Practice practice({Exercise::kAllreduce, job.size, 0, kLong}, job.rank);
    for (int round = 0; round < 8; ++round) {
      team.run(practice.call());
    }
    team.barrier();
    practice.expect_done();
  };
  const std::array<Team, 2> teams{runtime.world().duplicate(), runtime.world().duplicate()};
  std::ranges::for_each(teams, work);
  const std::jthread other([&] { work(teams[job.rank % 2]); });
  work(teams[1 - job.rank % 2]);
}

// ---- Refusals and ends

void a_kernel_needs_its_gpu_and_its_memory(const Job& job) {
  const Queue queue;
  warm_up(job, queue);
  const Exercise exercise(Exercise::kAllreduce, job.size, 0, kShort);
  expect_thrown([&] { queue.stream.run(Practice(exercise, job.rank, Memory::kPinned).call()); },
                {"is on the host"});
  select_gpu(1);
  {
    const TestStream elsewhere;
    const Practice practice(exercise, job.rank);
    expect_thrown([&] { Stream(queue.runtime.world(), elsewhere.get()).run(practice.call()); },
                  {"another context"});
  }
  select_gpu();
  warm_up(job, queue);
}

// With WEFT_GPU_STREAM_OPERATIONS=4. Only rank 0 tries, so a part that was queued would break the next call.
void a_call_with_no_room_queues_nothing(const Job& job) {
  const Queue queue;
  warm_up(job, queue);
  const Practice practice({Exercise::kAllreduce, job.size, 0, kShort}, job.rank);
  if (const Collective call = practice.call().with({Sync::kAll, Sync::kAll}); job.rank == 0) {
    const Captured graph(queue.cuda, [&] {
      expect_thrown([&] { queue.stream.run_together(std::array{call, call}); }, {"the call needs", "raise"});
    });
  }
  run_on(queue, practice);
}

void a_death_ends_the_kernels_on_a_stream(const Job& job) {
  const Queue queue;
  const Practice practice({Exercise::kAllreduce, job.size, 0, kLong}, job.rank);
  run_on(queue, practice);
  if (job.rank != 1) {
    queue.stream.run(practice.call());
  }
  return_errors(job);
  MPI_Barrier(job.comm);
  if (job.rank == 1) {
    std::raise(SIGKILL);
  }
  expect_thrown([&] { queue.finish(); },
                {"stream-ordered allreduce", "has died"});  // or a survivor that has left
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize after the failure");
  leave("survived with a working GPU");
}

void a_kernel_is_told_that_a_rank_has_finalized(const Job& job) {
  {
    const Queue queue;
    warm_up(job, queue);
    if (const Practice practice({Exercise::kAllreduce, job.size, 0, kShort}, job.rank); job.rank != 1) {
      queue.stream.run(practice.call());
      expect_thrown([&] { queue.finish(); }, {"stream-ordered allreduce", "finalized"});
    }
  }
  expect(MPI_Finalize() == MPI_SUCCESS, "MPI_Finalize failed");
  leave(job.rank == 1 ? "left" : "was told");
}

void a_graphs_kernels_do_nothing_after_finalizing(const Job& job) {
  const TestStream cuda;
  const Filled buffer(data_of(std::vector(kShort, 1)));
  const Captured graph(cuda, [&] {
    MPIX_Allreduce_on_stream(MPI_IN_PLACE, buffer.data(), kShort, MPI_INT, MPI_SUM, job.comm, cuda.get());
  });
  graph.launch(cuda);
  expect(MPI_Finalize() == MPI_SUCCESS, "MPI_Finalize failed");
  graph.launch(cuda);
  check(cudaStreamSynchronize(cuda.get()), "cudaStreamSynchronize");
  expect_same(buffer.read(), data_of(std::vector(kShort, job.size)), "the sum of one launch");
  leave("the graph did nothing");
}

// ---- Across nodes

void an_allreduce_crosses_nodes_in_pieces(const Job& job) {
  const Queue queue;
  for (const std::size_t count : {std::size_t{1}, kShort, kLong}) {
    run_on(queue, Practice({Exercise::kAllreduce, job.size, 0, count, count == kShort}, job.rank));
  }
  const Practice practice({Exercise::kAllreduce, job.size, 0, kLong, true}, job.rank);
  const Captured graph(queue.cuda, [&] { queue.stream.run(practice.call()); });
  for (int launch = 0; launch < 2; ++launch) {
    practice.reset();
    graph.launch(queue.cuda);
    queue.finish();
    practice.expect_done();
  }
  const Filled buffer(data_of(std::vector(kShort, 2.0 * job.rank)));
  queue.stream.run(
      Collective::allreduce(span_of<double>(buffer, kShort), span_of<double>(buffer, kShort), Average()));
  queue.finish();
  expect_same(buffer.read(), data_of(std::vector(kShort, job.size - 1.0)), "the average");
}

// Only the kernels of rank 0's node see the difference.
void a_failure_in_one_node_reaches_all(const Job& job) {
  const Queue queue;
  warm_up(job, queue);
  const Filled buffer(data_of(std::vector(kShort, 1)));
  const std::span<int> data = span_of<int>(buffer, kShort);
  queue.stream.run(Collective::allreduce(data, data, job.rank == 0 ? Op::kMax : Op::kSum));
  expect_thrown([&] { queue.finish(); }, {"stream-ordered allreduce"});
  warm_up(job, queue);
}

// With nodes of two ranks.
void blocking_calls_use_kernels_within_nodes(const Job& job) {
  check_result(job, new_problem(kLong));
  expect(job.last_path().starts_with("GPU kernels within nodes"), "it took the path ", job.last_path());
  check_result(job, new_problem(kLong), {.input = job.rank == 1 ? Memory::kPageable : Memory::kDevice});
  const Runtime runtime;
  for (int root = 0; root < job.size; ++root) {
    const Practice practice({Exercise::kBroadcast, job.size, root, kLong}, job.rank);
    runtime.world().run(practice.call());
    practice.expect_done();
  }
}

// ---- Any algorithm

// All ranks on GPUs, and then every other one.
void every_call_takes_gpu_and_mixed_memory(const Job& job) {
  const Runtime runtime;
  for (const bool is_mixed : {false, true}) {
    for (const Exercise& exercise : Exercise::all(job.size, Exercise::kKindCount, is_mixed ? 1 : 0)) {
      const Practice practice(exercise, job.rank,
                              is_mixed && job.rank % 2 == 0 ? Memory::kPageable : Memory::kDevice);
      runtime.world().run(practice.call());
      practice.expect_done();
    }
  }
}

}  // namespace

std::span<const Scenario> stream_kernel_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"RegisteredBuffersAreUsedInPlace", registered_buffers_are_used_in_place},
      {"BuffersAtOtherOffsetsAreAnError", buffers_at_other_offsets_are_an_error},
      {"AGraphFailsOnceItsWindowIsFreed", a_graph_fails_once_its_window_is_freed},
      {"FreeingAWindowWaitsForItsCollectives", freeing_a_window_waits_for_its_collectives},
      {"ACallWithNoRoomQueuesNothing", a_call_with_no_room_queues_nothing},
      {"AWarmAllreduceOnAStreamIsOneKernel", a_warm_allreduce_on_a_stream_is_one_kernel},
      {"ARegisteredAllreduceMovesLittleMoreThanItMust",
       a_registered_allreduce_moves_little_more_than_it_must},
      {"SmallCallsOfAKindShareALaunch", small_calls_of_a_kind_share_a_launch},
      {"CallsFitTheCapTogetherOrKeepTheirOrder", calls_fit_the_cap_together_or_keep_their_order},
      {"BlockingCallsOfTwoThreadsShareTheCap", blocking_calls_of_two_threads_share_the_cap},
      {"AKernelNeedsItsGpuAndItsMemory", a_kernel_needs_its_gpu_and_its_memory},
      {"ADeathEndsTheKernelsOnAStream", a_death_ends_the_kernels_on_a_stream},
      {"AKernelIsToldThatARankHasFinalized", a_kernel_is_told_that_a_rank_has_finalized},
      {"AGraphsKernelsDoNothingAfterFinalizing", a_graphs_kernels_do_nothing_after_finalizing},
      {"AnAllreduceCrossesNodesInPieces", an_allreduce_crosses_nodes_in_pieces},
      {"AFailureInOneNodeReachesAll", a_failure_in_one_node_reaches_all},
      {"BlockingCallsUseKernelsWithinNodes", blocking_calls_use_kernels_within_nodes},
      {"EveryCallTakesGpuAndMixedMemory", every_call_takes_gpu_and_mixed_memory},
  };
  return kScenarios;
}

}  // namespace weft::test
