// The kernels by themselves, with several ranks in one process on one GPU.

#include <algorithm>
#include <array>
#include <cstdio>
#include <deque>

#include "host/base/bytes.h"
#include "tests/device/local_team.h"
#include "tests/device/stress.h"
#include "tests/device/test_buffer.h"

namespace weft::test {
namespace {

using coll::gpu::kEpochPeriod;

constexpr coll::gpu::Limits kSmallLimits{
    .packet_bytes = 16 * kKiB, .one_shot_bytes = 32 * kKiB, .round_bytes = 64 * kKiB, .blocks = 64};
constexpr Reduction kFloatSum{ElementType::kFloat, Operator::kSum};

// The buffers of all ranks for one call, in place.
class Call {
 public:
  Call(LocalTeam& team, std::size_t count) : team_(team), problem_{kFloatSum, count, ++last_seed_} {
    for (int rank = 0; rank < team.size(); ++rank) {
      buffers_.emplace_back(Memory::kDevice, problem_.size_bytes()).write(problem_.input(rank));
    }
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  void launch(int rank) const {
    team_.launch(rank, buffers_[rank].data(), buffers_[rank].data(), problem_.size_bytes(), kFloatSum);
  }
  void launch_all() const {
    for (int rank = 0; rank < team_.size(); ++rank) {
      launch(rank);
    }
  }
  void verify() const {
    const Data expected = problem_.result(team_.size());
    for (const TestBuffer& buffer : buffers_) {
      expect_same(buffer.read(), expected, concat(team_.size(), " ranks, ", problem_.describe()));
    }
  }

 private:
  static inline std::uint64_t last_seed_ = 0;

  LocalTeam& team_;
  Problem problem_;
  std::deque<TestBuffer> buffers_;
};

void run_alone(LocalTeam& team, std::size_t count) {
  const Call call(team, count);
  call.launch_all();
  team.wait();
  call.verify();
}

// No host barrier lies between the calls, so a rank may run ahead as far as the protocol lets it.
void queued_calls_do_not_disturb_each_other() {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties");
  for (const int ranks : {2, 3, 4, 8}) {
    if (ranks > properties.multiProcessorCount) {
      break;
    }
    for (const coll::gpu::Limits& limits : {kSmallLimits, default_limits()}) {
      LocalTeam team(ranks, limits);
      std::deque<Call> calls;
      for (const std::size_t count : {1, 2000, 3, 4096, 70001, 50000, 7, 4097, 2048, 1}) {
        calls.emplace_back(team, count);
      }
      std::for_each(calls.begin(), calls.end(), [](const Call& call) { call.launch_all(); });
      team.wait();
      std::for_each(calls.begin(), calls.end(), [](const Call& call) { call.verify(); });
    }
  }
}

void old_packets_do_not_pass_for_new_when_the_epoch_wraps() {
  LocalTeam team(2, kSmallLimits);
  constexpr std::size_t kLong = 2000;
  run_alone(team, kLong);
  run_alone(team, kLong);
  team.set_calls(kEpochPeriod - 2);
  run_alone(team, 1);
  run_alone(team, 1);
  // The next two calls have the epochs of the first two.
  expect(team.packets_are_wiped(), "packets of the last period are still there");
  run_alone(team, kLong);
  run_alone(team, kLong);
  expect(!team.packets_are_wiped(), "the calls left no packets, so nothing was tested");
}

void an_abort_ends_the_wait_for_a_missing_rank() {
  for (const std::size_t count : {100, 50000}) {
    LocalTeam team(2, kSmallLimits);
    const Call call(team, count);
    call.launch(0);
    team.abort();
    team.wait();
    expect(team.take_fault(0).code() == Code::kAborted, "the kernel did not say that it gave up");
  }
  LocalTeam team(2, kSmallLimits);
  run_alone(team, 100);
}

// The sizes also make the ranks choose different algorithms and grids.
void kernels_that_disagree_say_so_and_can_go_on() {
  LocalTeam team(2, kSmallLimits);
  const Call shorter(team, 100);
  const Call longer(team, 50000);
  shorter.launch(0);
  longer.launch(1);
  team.wait();
  for (const int rank : {0, 1}) {
    const Status fault = team.take_fault(rank);
    for (const char* part : {"of 100 float", "of 50000 float"}) {
      expect(fault.message().find(part) != std::string::npos, "rank ", rank, " says: ", fault.message());
    }
  }
  run_alone(team, 50000);
  check(team.take_fault(0));
}

struct Test {
  const char* name;
  void (*run)();
};

constexpr std::array kTests{
    Test{"QueuedCallsDoNotDisturbEachOther", queued_calls_do_not_disturb_each_other},
    Test{"NoCallOfALongQueueReadsStaleData", no_call_of_a_long_queue_reads_stale_data},
    Test{"OldPacketsDoNotPassForNewWhenTheEpochWraps", old_packets_do_not_pass_for_new_when_the_epoch_wraps},
    Test{"AnAbortEndsTheWaitForAMissingRank", an_abort_ends_the_wait_for_a_missing_rank},
    Test{"KernelsThatDisagreeSaySoAndCanGoOn", kernels_that_disagree_say_so_and_can_go_on},
};

}  // namespace
}  // namespace weft::test

int main() {
  int failures = 0;
  for (const weft::test::Test& test : weft::test::kTests) {
    try {
      weft::test::start_cuda_for_local_teams();
      test.run();
      std::printf("%s passed\n", test.name);
    } catch (const std::exception& failure) {
      std::printf("%s failed: %s\n", test.name, failure.what());
      ++failures;
    }
    std::fflush(stdout);
  }
  return failures == 0 ? 0 : 1;
}
