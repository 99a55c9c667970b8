// Kernels that make a mistake, or wait for what never comes. Every wait ends, the host says why, and CUDA
// goes on working.

#include <cooperative_groups.h>

#include <bit>
#include <csignal>
#include <optional>
#include <thread>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

namespace cg = cooperative_groups;
using namespace std::chrono_literals;
using device::Compare;
using Kind = Error::Kind;

constexpr const char* kUnmet = "waited for signal 3 to be at least 5, but it was 2";

// Only a failure ends it. A signal that a refused call had set would make it give true.
__global__ void wait_in_vain(Verdict verdict, device::Team team, volatile int* started) {
  const cg::thread_block block = cg::this_thread_block();
  const device::Signal signal = team.signal(3);
  if (cg::this_grid().thread_rank() == 0) {
    team.notify(team.rank(), signal.add(2));
  }
  verdict.expect(signal.wait_at_least(block, 2));
  *started = 1;
  verdict.expect(!signal.wait_at_least(block, 5) && team.has_failed());
}

class Waiters {
 public:
  // Returns once a kernel waits.
  Waiters(const Launcher& launcher, const device::Team& team) : launcher_(launcher) {
    launcher.launch(wait_in_vain, {1, 33}, team, started_.data());
    while (*static_cast<volatile int*>(started_.data()) == 0) {
      std::this_thread::yield();
    }
  }

  void expect_end() const {
    launcher_.synchronize();
    launcher_.check_verdict();
  }

 private:
  const Launcher& launcher_;
  Array<int> started_{1, Memory::kPinned};
};

// ---- Mistakes

enum class Mistake {
  kPutPastTheEnd,
  kOffsetThatWraps,
  kStridesThatWrap,
  kAtomicPastTheEnd,
  kMisalignedAtomic,
  kRankTooHigh,
  kNegativeRank,
  kPutWithNoSuchSignal,
  kWaitForNoSuchSignal,
  kMessageTooLarge,
  kWrongVersion,
};

constexpr u32 kElements = 10;

// Gives what the call gave, as a bool.
__device__ bool commit(Mistake mistake, const device::Window<u32>& window, device::Handler<Medium> handler) {
  const device::Team team = window.team();
  u32 data[] = {1, 2, 3};
  switch (mistake) {
    case Mistake::kPutPastTheEnd:
    case Mistake::kPutWithNoSuchSignal: {
      const bool is_past = mistake == Mistake::kPutPastTheEnd;
      const device::Signal signal = team.signal(is_past ? 3 : Fixture::kSignals);
      return window.put_signal({1}, is_past ? kElements - 2 : 0, {data, 3}, signal.set(5));
    }
    case Mistake::kOffsetThatWraps:
      return window.get_value({1}, 1ULL << 62) != 0;
    case Mistake::kStridesThatWrap:
      return window.put_strided({1}, 0, data, {3, 1, 1, 1ULL << 63});
    case Mistake::kAtomicPastTheEnd:
    case Mistake::kMisalignedAtomic:
      return window.as<u64>().swap({1}, mistake == Mistake::kMisalignedAtomic ? 0 : kElements / 2, 1) != 0;
    case Mistake::kRankTooHigh:
      return window.put_value({team.size()}, 0, 1);
    case Mistake::kNegativeRank:
    case Mistake::kWrongVersion:
      return team.notify({mistake == Mistake::kNegativeRank ? -1 : 1}, team.signal(3).set(5));
    case Mistake::kWaitForNoSuchSignal:
      return team.signals(Fixture::kSignals - 1, 2).wait_any(Compare::kEqual, 0) != device::Signals::kNone;
    case Mistake::kMessageTooLarge:
      return handler.send({1}, device::Span<const u32>(data, 1 << 20));
  }
  return true;
}

__global__ void make_mistake(Verdict verdict, Mistake mistake, device::Window<u32> window,
                             device::Handler<Medium> handler) {
  if (blockIdx.x == 1 && threadIdx.x == 2) {
    verdict.expect(!commit(mistake, window, handler) && window.team().has_failed());
  }
}

device::Window<u32> of_the_next_version(const device::Window<u32>& window) {
  auto handle = std::bit_cast<device::abi::WindowHandle>(window);
  ++handle.team.version;
  return std::bit_cast<device::Window<u32>>(handle);
}

// Rank 0 makes it while the others wait. The regions start 4 bytes past a multiple of 8.
void check_mistake(const Job& job, Mistake mistake, Kind kind, std::initializer_list<std::string> parts) {
  const std::vector<u32> contents(kElements, 77);
  const Array<u32> region(contents, Memory::kDevice, sizeof(u32));
  const auto window = Window<u32>::register_memory(job.world, region.span());
  const auto handler = job.runtime.on_request("unused", [](RequestToken, Medium) {});
  const Fixture fixture(job);
  const Kernels& kernels = fixture.kernels();
  const device::Window<u32> handle = kernels.window(window);
  std::optional<Waiters> waiters;
  if (job.rank != 0) {
    waiters.emplace(fixture, fixture.team());
  }
  job.world.barrier();
  if (job.rank == 0) {
    fixture.launch(make_mistake, {2, 3}, mistake,
                   mistake == Mistake::kWrongVersion ? of_the_next_version(handle) : handle,
                   kernels.handler(handler));
  }
  fixture.synchronize();
  fixture.check_verdict();
  expect_error([&] { kernels.check(); }, kind, parts);
  expect_error([&] { kernels.check(); }, {job.rank == 0 ? "rank 0" : kUnmet});
  kernels.free();
  window.free();
  expect_equal(region.read(), contents, "the region");
}

void an_access_out_of_bounds_writes_nothing(const Job& job) {
  check_mistake(job, Mistake::kPutPastTheEnd, Kind::kOutOfRange,
                {"thread 2 of block 1 in a kernel of rank 0 made a put to rank 1",
                 "12 bytes at offset 32 lie outside the region of 40 bytes"});
  check_mistake(job, Mistake::kOffsetThatWraps, Kind::kOutOfRange,
                {"a get from rank 1", "outside the region"});
  check_mistake(job, Mistake::kStridesThatWrap, Kind::kOutOfRange, {"a put to rank 1", "outside the region"});
  check_mistake(job, Mistake::kAtomicPastTheEnd, Kind::kOutOfRange,
                {"an atomic at rank 1", "8 bytes at offset 40"});
}

void a_misaligned_atomic_is_refused(const Job& job) {
  check_mistake(job, Mistake::kMisalignedAtomic, Kind::kInvalidArgument,
                {"rank 1", "8 bytes", "not aligned"});
}

void a_bad_argument_is_named(const Job& job) {
  const std::string team = concat(" in a team of ", job.size);
  check_mistake(job, Mistake::kRankTooHigh, Kind::kInvalidArgument, {concat("no rank ", job.size, team)});
  check_mistake(job, Mistake::kNegativeRank, Kind::kInvalidArgument, {"a signal", "no rank -1" + team});
  check_mistake(job, Mistake::kPutWithNoSuchSignal, Kind::kInvalidArgument, {"signal 16", "has 16 signals"});
  check_mistake(job, Mistake::kWaitForNoSuchSignal, Kind::kInvalidArgument,
                {"signals 15..16", "has 16 signals"});
  check_mistake(job, Mistake::kMessageTooLarge, Kind::kInvalidArgument,
                {"a message to rank 1", "4194304 bytes"});
  check_mistake(job, Mistake::kWrongVersion, Kind::kMismatch, {"kernel of rank 0", "version"});
}

enum class Endless { kAccesses, kElement, kAnySignal };

// It ends only by a failure.
__global__ void go_on(Verdict verdict, Endless what, device::Window<int> window, Rank target) {
  const device::Team team = window.team();
  if (what == Endless::kElement) {
    verdict.expect(!window.wait_until(1, Compare::kGreater, 4));
  } else if (what == Endless::kAnySignal) {
    verdict.expect(team.signals(4, 3).wait_any(Compare::kNotEqual, 0) == device::Signals::kNone);
  }
  while (!team.has_failed()) {
    if (threadIdx.x % 2 == 0) {
      window.put_value(target, 2 + threadIdx.x, 1);
    } else {
      window.fetch_add(target, 0, 1);
    }
  }
  verdict.expect(!team.signal(0).wait_at_least(1));
}

void a_freed_window_is_out_of_bounds(const Job& job) {
  const Array<int> region(3);
  const auto window = Window<int>::register_memory(job.world, region.span());
  const Fixture fixture(job);
  const device::Window<int> handle = fixture.kernels().window(window);
  window.free();
  job.world.barrier();
  if (job.rank == 0) {
    fixture.launch(go_on, {}, Endless::kAccesses, handle, {1});
    fixture.synchronize();
  }
  expect_error([&] { fixture.kernels().free(); }, Kind::kOutOfRange, {"a put to rank 1", "freed"});
  expect_equal(region.read(), {0, 0, 0}, "the region");
}

// ---- Waits that never end

// Rank 0 alone waits. The others learn of it as they free.
void check_time_limit(const Job& job, Endless what, const std::string& text) {
  const Array<int> region(std::vector{0, -7});
  const auto window = Window<int>::register_memory(job.world, region.span());
  const Fixture fixture(job, {.signal_count = 7, .time_limit = 5ms});
  const device::Window<int> handle = fixture.kernels().window(window);
  job.world.barrier();
  if (job.rank == 0) {
    fixture.launch(go_on, {}, what, handle, {0});
    fixture.synchronize();
    fixture.check_verdict();
  }
  job.world.barrier();
  expect_error([&] { fixture.kernels().free(); }, Kind::kAborted, {"kernel of rank 0", text, "time limit"});
  window.free();
}

void a_time_limit_ends_a_wait(const Job& job) {
  check_time_limit(job, Endless::kAnySignal, "waited for signals 4..6 to be other than 0");
  check_time_limit(job, Endless::kElement, "byte 4 of window 1 to be greater than 4, but it was -7");
}

void a_host_may_abort(const Job& job) {
  const Fixture fixture(job);
  const Kernels& kernels = fixture.kernels();
  const Waiters waiters(fixture, fixture.team());
  job.world.barrier();
  if (job.rank == 1) {
    kernels.abort("the input is bad");
  }
  waiters.expect_end();
  const std::string own = concat("kernel of rank ", job.rank, " ", kUnmet);
  expect_error([&] { kernels.check(); }, Kind::kAborted, {own, "rank 1 has aborted: the input is bad"});
  expect_error([&] { kernels.notify({0}, fixture.team().signal(0).add(1)); }, {"the input is bad"});
  expect_error([&] { kernels.quiet(); }, {"the input is bad"});
  kernels.free();
}

void dropping_without_free_fails_the_others(const Job& job) {
  const Launcher launcher;
  std::optional<Kernels> kernels(std::in_place, job.world, KernelOptions{.signal_count = 4});
  const Waiters waiters(launcher, kernels->team());
  job.world.barrier();
  if (job.rank == 1) {
    kernels.reset();
  }
  waiters.expect_end();
  if (job.rank != 1) {
    expect_error([&] { kernels->free(); }, Kind::kMisuse, {kUnmet, "rank 1 has dropped"});
  }
}

void dropping_a_window_fails_the_team(const Job& job) {
  const Array<int> region(1);
  const Fixture fixture(job);
  std::optional window(Window<int>::register_memory(job.world, region.span()));
  fixture.kernels().window(*window);
  const Waiters waiters(fixture, fixture.team());
  job.world.barrier();
  if (job.rank == 1) {
    window.reset();
  }
  waiters.expect_end();
  expect_error([&] { fixture.kernels().free(); }, Kind::kMisuse, {kUnmet, "rank 1 has destroyed a window"});
}

// Rank 0 is busy with rank 1 when that dies, and the others wait. A new team then works on the same GPU.
void a_death_ends_all_waits(const Job& job) {
  const Team alone = job.world.split(job.rank);
  const Array<int> region(2 + 64);
  const auto window = Window<int>::register_memory(job.world, region.span());
  const Fixture fixture(job);
  const device::Window<int> handle = fixture.kernels().window(window);
  std::optional<Waiters> waiters;
  if (job.rank == 0) {
    fixture.launch(go_on, {1, 64}, Endless::kAccesses, handle, {1});
  } else if (job.rank != 1) {
    waiters.emplace(fixture, fixture.team());
  }
  // A barrier could fail in a rank that leaves it late.
  int ready = 0;
  const auto tell = job.runtime.on_request("ready", [&](RequestToken) { ++ready; });
  job.world.barrier();
  if (job.rank == 1) {
    job.runtime.wait_until([&] { return ready == job.size - 1; });
    std::raise(SIGKILL);
  }
  tell.send(Rank{1});
  fixture.synchronize();
  fixture.check_verdict();
  expect_error([&] { fixture.kernels().free(); }, Kind::kPeerDied,
               {job.rank == 0 ? "" : kUnmet, "rank 1", "died"});

  const Fixture again(alone, {.signal_count = 4});
  const Waiters last(again, again.team());
  again.kernels().abort("it is over");
  last.expect_end();
  leave("survived with a working GPU");
}

// Takes as long as Weft gives the last rank's kernels to hear from their own host.
void a_rank_that_finalizes_ends_the_last_wait(const Job& job) {
  const Fixture fixture(job);
  if (job.rank != 0) {
    expect_error([&] { job.runtime.finalize(); }, {"kernel of rank 0", kUnmet});
    leave("finalized");
  }
  Waiters(fixture, fixture.team()).expect_end();
  expect_error([&] { fixture.kernels().free(); }, Kind::kPeerFinalized, {kUnmet, "have left"});
  job.runtime.finalize();
  leave("finalized");
}

void one_images_mistake_ends_the_others_waits(const Job& job) {
  const Array<u32> first(kElements);
  const Array<u32> second(kElements);
  const Launcher launchers[2];
  const Images images(job.runtime, 2, {{.signal_count = 4}});
  const auto windows = images.window<u32>({first.span(), second.span()});
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, make_mistake), "loading a kernel");
  const Waiters waiters(launchers[1], images.team({1}));
  launchers[0].launch(make_mistake, {2, 3}, Mistake::kPutPastTheEnd, windows[0], {});
  waiters.expect_end();
  expect_error([&] { images.check(); }, Kind::kOutOfRange, {"kernel of rank 0 made a put to rank 1"});
  expect_equal(second.read(), std::vector<u32>(kElements), "the region");
}

const Scenarios kFailureScenarios{
    {"AnAccessOutOfBoundsWritesNothing", an_access_out_of_bounds_writes_nothing},
    {"AMisalignedAtomicIsRefused", a_misaligned_atomic_is_refused},
    {"ABadArgumentIsNamed", a_bad_argument_is_named},
    {"AFreedWindowIsOutOfBounds", a_freed_window_is_out_of_bounds},
    {"ATimeLimitEndsAWait", a_time_limit_ends_a_wait},
    {"AHostMayAbort", a_host_may_abort},
    {"DroppingWithoutFreeFailsTheOthers", dropping_without_free_fails_the_others},
    {"DroppingAWindowFailsTheTeam", dropping_a_window_fails_the_team},
    {"ADeathEndsAllWaits", a_death_ends_all_waits},
    {"ARankThatFinalizesEndsTheLastWait", a_rank_that_finalizes_ends_the_last_wait},
    {"OneImagesMistakeEndsTheOthersWaits", one_images_mistake_ends_the_others_waits},
};

}  // namespace
}  // namespace weft::test::in_kernel
