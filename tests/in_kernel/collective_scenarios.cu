// Barrier, broadcast and allreduce inside kernels.

#include <cooperative_groups.h>
#include <cuda_fp16.h>

#include <random>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"
#include "weft/launch.h"

namespace weft::test::in_kernel {
namespace {

namespace groups = cooperative_groups;
namespace abi = device::abi;

// ---- Any group

// Each turn takes an odd number of rounds, so every call gets both halves of the scratch.
template <class Group>
__device__ void take_turns(const Verdict& verdict, const Group& group, const device::Window<u32>& notes,
                           device::Span<u32> data) {
  const device::Team team = notes.team();
  const u32 self = team.rank().value;
  const u32 ranks = team.size();
  const auto for_each = [&](u32 count, auto action) {
    for (u32 index = group.thread_rank(); index < count; index += group.size()) {
      action(index);
    }
  };
  for (u32 turn = 1; turn <= 2; ++turn) {
    for_each(ranks, [&](u32 target) { notes.put_value(Rank{int(target)}, self, 100 * turn + self); });
    verdict.expect(team.barrier(group));
    for_each(ranks, [&](u32 source) { verdict.expect(notes.local()[source] == 100 * turn + source); });

    const u32 root = turn % ranks;
    for_each(data.size(), [&](u32 index) { data[index] = index + 1000 * self; });
    verdict.expect(team.broadcast(group, data, Rank{int(root)}));
    for_each(data.size(), [&](u32 index) { data[index] += self; });
    verdict.expect(team.allreduce(group, data, device::Op::kSum));
    for_each(data.size(), [&](u32 index) {
      verdict.expect(data[index] == ranks * (index + 1000 * root) + ranks * (ranks - 1) / 2);
    });
  }
}

template <int kThreads>
__global__ void in_last_tile(Verdict verdict, device::Window<u32> notes, device::Span<u32> data) {
  const auto tile = groups::tiled_partition<kThreads>(groups::this_thread_block());
  if (tile.meta_group_rank() == tile.meta_group_size() - 1) {
    take_turns(verdict, tile, notes, data);
  }
}

__global__ void in_block(Verdict verdict, device::Window<u32> notes, device::Span<u32> data) {
  take_turns(verdict, groups::this_thread_block(), notes, data);
}

__global__ void in_grid(Verdict verdict, device::Window<u32> notes, device::Span<u32> data) {
  take_turns(verdict, groups::this_grid(), notes, data);
}

// The ranks of one call use different groups.
void any_group_takes_part_in_collectives(const Job& job) {
  const Array<u32> region(job.size);
  const Array<u32> data(75);
  Fixture fixture(job);
  const device::Window<u32> notes = fixture.window(region);
  const std::pair<decltype(&in_block), Grid> kinds[] = {
      {in_last_tile<2>, {1, 8}}, {in_block, {1, 1}}, {in_block, {1, 70}}, {in_grid, {2, 40, true}}};
  for (std::size_t launch = 0; launch < std::size(kinds); ++launch) {
    const auto& [kernel, grid] = kinds[(launch + job.rank) % std::size(kinds)];
    fixture.launch(kernel, grid, notes, data.in_kernel());
    fixture.wait();  // the next kernel's load would wait for this one
  }
  fixture.free();
}

// ---- Types and sizes

template <class T>
__global__ void reduce(Verdict verdict, device::Team team, device::Span<T> data, device::Op op,
                       bool succeeds) {
  verdict.expect(team.allreduce(groups::this_thread_block(), data, op) == succeeds);
}

__global__ void spread(Verdict verdict, device::Team team, device::Span<u8> data, Rank root, bool succeeds) {
  verdict.expect(team.broadcast(groups::this_thread_block(), data, root) == succeeds);
}

__global__ void meet(Verdict verdict, device::Team team, bool succeeds) {
  verdict.expect(team.barrier(groups::this_thread_block()) == succeeds);
}

// Floating values differ in magnitude, so that their sum depends on its order.
template <class T>
std::vector<T> input_of(const Job& job, int rank, std::size_t count) {
  std::mt19937_64 random(job.seed * 100 + rank);
  std::vector<T> values(count);
  for (T& value : values) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(random());
    } else {
      value = T((static_cast<double>(random() % 2001) - 1000) / (300 << random() % 6));
    }
  }
  return values;
}

template <class T>
T apply(device::Op op, T left, T right) {
  using Wrapping = std::conditional_t<std::is_integral_v<T>, u64, T>;
  switch (op) {
    case device::Op::kSum:
      return T(Wrapping(left) + Wrapping(right));
    case device::Op::kProduct:
      return T(Wrapping(left) * Wrapping(right));
    case device::Op::kMin:
      return std::min(left, right);
    case device::Op::kMax:
      return std::max(left, right);
    case device::Op::kBitwiseAnd:
      return T(u64(left) & u64(right));
    case device::Op::kBitwiseOr:
      return T(u64(left) | u64(right));
    default:
      return T(u64(left) ^ u64(right));
  }
}

template <class T>
std::vector<T> reference(const Job& job, std::size_t count, device::Op op) {
  using Total = std::conditional_t<std::is_same_v<T, __half>, float, T>;
  const std::vector<T> first = input_of<T>(job, 0, count);
  std::vector<Total> totals(first.begin(), first.end());
  for (int rank = 1; rank < job.size; ++rank) {
    const std::vector<T> input = input_of<T>(job, rank, count);
    for (std::size_t index = 0; index < count; ++index) {
      totals[index] = apply<Total>(op, totals[index], input[index]);
    }
  }
  return {totals.begin(), totals.end()};
}

// Odd ranks' buffers are not aligned like the scratch.
template <class T>
void check_allreduce(const Job& job, const Fixture& fixture, std::size_t count, device::Op op) {
  const Array<T> data(input_of<T>(job, job.rank, count), Memory::kDevice, job.rank % 2 * sizeof(T));
  fixture.launch(reduce<T>, {1, 64}, fixture.team(), data.in_kernel(), op, true);
  fixture.wait();
  expect_equal(data.read(), reference<T>(job, count, op),
               "operator " + std::to_string(int(op)) + " on " + std::to_string(count) + " elements of " +
                   std::to_string(sizeof(T)) + " bytes");
}

template <class T>
void check_operators(const Job& job, const Fixture& fixture) {
  const device::Op last = std::is_integral_v<T> ? device::Op::kBitwiseXor : device::Op::kMax;
  for (int op = 0; op <= int(last); ++op) {
    check_allreduce<T>(job, fixture, 37, device::Op(op));
  }
}

void allreduce_follows_rank_order_for_every_operator(const Job& job) {
  Fixture fixture(job);
  check_operators<std::int8_t>(job, fixture);
  check_operators<u64>(job, fixture);
  check_operators<__half>(job, fixture);
  check_operators<double>(job, fixture);
  fixture.free();
}

// The largest sizes fill a half of the scratch, and leave a rest that is less than the number of ranks.
void collectives_take_any_size(const Job& job) {
  constexpr std::size_t kHalfBytes = abi::kScratchBytes / 2;
  const std::size_t slot_elements = kHalfBytes / job.size / 16 * 2;
  Fixture fixture(job);
  for (const std::size_t count :
       {std::size_t{0}, std::size_t{1}, std::size_t{1201}, job.size * slot_elements + 1}) {
    check_allreduce<double>(job, fixture, count, device::Op::kSum);
  }
  for (const std::size_t size_bytes : {std::size_t{0}, std::size_t{3}, 2 * kHalfBytes + 1}) {
    const Rank root{static_cast<int>(size_bytes % job.size)};
    const Array<u8> data(random_bytes(job, Rank{job.rank}, size_bytes), Memory::kDevice, job.rank % 2 * 8);
    fixture.launch(spread, {1, 64}, fixture.team(), data.in_kernel(), root, true);
    fixture.wait();
    expect_equal(data.read(), random_bytes(job, root, size_bytes), "a broadcast");
  }
  fixture.free();
}

void a_graph_replays_a_collective(const Job& job) {
  const Array<u64> data(std::vector<u64>{u64(job.rank) + 1});
  Fixture fixture(job);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  check(cudaStreamBeginCapture(fixture.stream(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  launch(reduce<u64>, {1, 32, 0, fixture.stream()}, fixture.verdict(), fixture.team(), data.in_kernel(),
         device::Op::kSum, true);
  check(cudaStreamEndCapture(fixture.stream(), &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&replay, graph, 0), "cudaGraphInstantiate");
  for (int time = 0; time < 3; ++time) {
    check(cudaGraphLaunch(replay, fixture.stream()), "cudaGraphLaunch");
  }
  fixture.free();
  check(cudaGraphExecDestroy(replay), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  const u64 ranks = job.size;
  expect_equal(data.read(), {ranks * (ranks + 1) / 2 * ranks * ranks}, "the sum");
}

// ---- Failures

using Call = std::function<void(const Fixture&)>;

// Rank 1 makes the odd call. All calls give false, also later ones.
void expect_failure(const Job& job, const Call& usual, const Call& odd, Error::Kind kind,
                    std::initializer_list<std::string> parts) {
  const Fixture fixture(job);
  (job.rank == 1 ? odd : usual)(fixture);
  fixture.synchronize();
  fixture.launch(meet, {1, 32}, fixture.team(), false);
  fixture.synchronize();
  fixture.check_verdict();
  expect_error([&] { fixture.kernels().check(); }, kind, parts);
  job.world.barrier();
}

template <class T>
Call failing_allreduce(const Array<T>& data, std::size_t count, device::Op op) {
  return [&data, count, op](const Fixture& fixture) {
    fixture.launch(reduce<T>, {1, 40}, fixture.team(), data.in_kernel().subspan(0, count), op, false);
  };
}

Call failing_broadcast(const Array<u8>& data, std::size_t size_bytes, int root) {
  return [&data, size_bytes, root](const Fixture& fixture) {
    fixture.launch(spread, {1, 40}, fixture.team(), data.in_kernel().subspan(0, size_bytes), Rank{root},
                   false);
  };
}

void failing_barrier(const Fixture& fixture) {
  fixture.launch(meet, {1, 40}, fixture.team(), false);
}

void ranks_that_disagree_get_both_calls_and_no_data(const Job& job) {
  const std::vector<u64> before = input_of<u64>(job, job.rank, 4);
  const Array<u64> words(before);
  const Array<double> doubles(4);
  const Array<u8> bytes(random_bytes(job, Rank{job.rank}, 4));
  const auto disagree = [&](const Call& usual, const Call& odd, std::initializer_list<std::string> parts) {
    expect_failure(job, usual, odd, Error::Kind::kMismatch, parts);
  };
  const Call sum = failing_allreduce(words, 4, device::Op::kSum);
  const std::string sum_text = "an allreduce (sum) of 4 x uint64";
  disagree(sum, failing_barrier, {sum_text, "a barrier"});
  disagree(sum, failing_allreduce(words, 0, device::Op::kSum), {sum_text, "(sum) of 0 x uint64"});
  disagree(sum, failing_allreduce(words, 4, device::Op::kMax), {sum_text, "(max) of 4 x uint64"});
  disagree(sum, failing_allreduce(doubles, 4, device::Op::kSum), {sum_text, "(sum) of 4 x double"});
  disagree(failing_broadcast(bytes, 4, 1), failing_broadcast(bytes, 4, 0),
           {"a broadcast of 4 bytes from rank 1", "a broadcast of 4 bytes from rank 0"});
  disagree(failing_broadcast(bytes, 4, 0), failing_broadcast(bytes, 3, 0), {"of 4 bytes", "of 3 bytes"});
  expect_equal(words.read(), before, "the allreduces' buffer");
  expect_equal(bytes.read(), random_bytes(job, Rank{job.rank}, 4), "the broadcasts' buffer");
}

void a_collectives_bad_argument_is_reported(const Job& job) {
  const Array<double> doubles(4);
  const Array<u8> bytes(4);
  expect_failure(job, failing_allreduce(doubles, 4, device::Op::kSum),
                 failing_allreduce(doubles, 4, device::Op::kBitwiseOr), Error::Kind::kInvalidArgument,
                 {"rank 1", "(bitwise or) of 4 x double"});
  expect_failure(job, failing_broadcast(bytes, 4, 0), failing_broadcast(bytes, 4, 77),
                 Error::Kind::kInvalidArgument, {"rank 1", "broadcast", "77"});
}

// Only rank 0 calls. Its barrier first waits for the last rank, and its allreduce for all.
void a_collective_names_the_rank_that_stayed_away(const Job& job) {
  const Array<u64> words(1);
  const std::string last = "waited for rank " + std::to_string(job.size - 1);
  const std::pair<Call, std::string> cases[] = {
      {failing_barrier, last + " in a barrier"},
      {failing_allreduce(words, 1, device::Op::kSum), " in an allreduce"}};
  for (const auto& [call, text] : cases) {
    const Fixture fixture(job, {.time_limit = std::chrono::milliseconds(20)});
    if (job.rank == 0) {
      call(fixture);
      fixture.synchronize();
      fixture.check_verdict();
      expect_error([&] { fixture.kernels().check(); }, {"waited for rank ", text, "time limit"});
    }
    job.world.barrier();
  }
}

// The last rank finalizes, while the others, of which there are two or more, are in a barrier.
void a_collective_fails_when_one_rank_leaves(const Job& job) {
  const Fixture fixture(job);
  const std::string cause = "waited for rank " + std::to_string(job.size - 1) + " in a barrier";
  if (job.rank == job.size - 1) {
    expect_error([&] { job.runtime.finalize(); }, {cause});
    leave("finalized");
  }
  failing_barrier(fixture);
  fixture.synchronize();
  fixture.check_verdict();
  expect_error([&] { fixture.kernels().free(); }, Error::Kind::kPeerFinalized, {cause, "has left"});
  job.runtime.finalize();
  leave("finalized");
}

// Only rank 0 calls, so the first block is still in its barrier when the second comes.
void two_groups_in_one_collective_are_reported(const Job& job) {
  const Fixture fixture(job);
  if (job.rank == 0) {
    fixture.launch(meet, {2, 32, true}, fixture.team(), false);
    fixture.synchronize();
    fixture.check_verdict();
    expect_error([&] { fixture.kernels().check(); }, Error::Kind::kMisuse, {"a barrier", "another group"});
  }
  job.world.barrier();
}

const Scenarios kCollectiveScenarios{
    {"AnyGroupTakesPartInCollectives", any_group_takes_part_in_collectives},
    {"AllreduceFollowsRankOrderForEveryOperator", allreduce_follows_rank_order_for_every_operator},
    {"CollectivesTakeAnySize", collectives_take_any_size},
    {"AGraphReplaysACollective", a_graph_replays_a_collective},
    {"RanksThatDisagreeGetBothCallsAndNoData", ranks_that_disagree_get_both_calls_and_no_data},
    {"ACollectivesBadArgumentIsReported", a_collectives_bad_argument_is_reported},
    {"ACollectiveNamesTheRankThatStayedAway", a_collective_names_the_rank_that_stayed_away},
    {"ACollectiveFailsWhenOneRankLeaves", a_collective_fails_when_one_rank_leaves},
    {"TwoGroupsInOneCollectiveAreReported", two_groups_in_one_collective_are_reported},
};

}  // namespace
}  // namespace weft::test::in_kernel
