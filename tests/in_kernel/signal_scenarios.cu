// Signals, and the order that they, fences and quiets make. The ranks form a ring.

#include <cooperative_groups.h>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

namespace cg = cooperative_groups;
using device::Compare;

constexpr u64 kHuge = 0xfedcba9876543210;  // negative if it were signed

// The next rank's signal goes from `unmet` to `met`, by an addition that may wrap.
struct Comparison {
  Compare compare;
  u64 operand;
  u64 unmet;
  u64 met;
};

// Thread 0 waits for its rank's signal, and thread 1 of the same warp changes the next rank's.
__global__ void compare_signals(Verdict verdict, device::Team team, device::Span<const Comparison> cases) {
  const device::Signal steps = team.signal(0);
  const bool is_waiter = threadIdx.x == 0;
  for (u32 step = 0; step < 2 * cases.size(); ++step) {
    const Comparison& tried = cases[step / 2];
    const device::Signal signal = team.signal(1 + step / 2);
    const bool is_met = step % 2 == 1;
    if (is_waiter) {
      const u64 value = is_met ? tried.met : tried.unmet;
      verdict.expect(
          signal.wait_until(is_met ? tried.compare : Compare::kEqual, is_met ? tried.operand : value));
      verdict.expect(signal.read() == value);
      verdict.expect(signal.test(tried.compare, tried.operand) == is_met);
      team.notify(previous_in(team), steps.add(1));
    } else {
      verdict.expect(steps.wait_at_least(step));
      team.notify(next_in(team), is_met ? signal.add(tried.met - tried.unmet) : signal.set(tried.unmet));
    }
  }
}

void every_comparison_waits_for_its_value(const Job& job) {
  const Array<Comparison> cases({{Compare::kEqual, kHuge, kHuge + (1ULL << 32), kHuge},
                                 {Compare::kNotEqual, 7, 7, 6},
                                 {Compare::kAtLeast, 7, 6, 7},
                                 {Compare::kAtLeast, 7, 6, kHuge},
                                 {Compare::kGreater, kHuge, kHuge, kHuge + 1},
                                 {Compare::kAtMost, 7, kHuge, 7},
                                 {Compare::kAtMost, 7, 8, 0},
                                 {Compare::kLess, 7, 7, 6}});
  Fixture fixture(job);
  fixture.launch(compare_signals, {1, 2}, fixture.team(), cases.in_kernel());
  fixture.free();
}

// Signals 2 to 41 are set one at a time in a scattered order, and then all at once.
constexpr u32 kMany = 40;

__global__ void wait_for_many(Verdict verdict, device::Team team) {
  constexpr u32 kScatter = 17;
  constexpr u32 kSingly = 5;
  const cg::thread_block block = cg::this_thread_block();
  const device::Signals many = team.signals(2, kMany);
  const device::Signal steps = team.signal(0);
  if (block.thread_rank() == 0) {
    bool skipped[kMany] = {};
    for (u32 step = 0; step < kSingly; ++step) {
      verdict.expect(many.test_any(Compare::kEqual, 1, skipped) == device::Signals::kNone);
      verdict.expect(!many.test_all(Compare::kEqual, 1));
      team.notify(previous_in(team), steps.add(1));
      verdict.expect(steps.wait_at_least(step + 1));
      const int place = (step + 1) * kScatter % kMany;
      team.notify(next_in(team), team.signal(2 + place).set(1));
      verdict.expect(many.wait_any(Compare::kEqual, 1, skipped) == place);
      verdict.expect(many.test_any(Compare::kEqual, 1, skipped) == place);
      skipped[place] = true;
    }
    verdict.expect(many.test_any(Compare::kEqual, 1) != device::Signals::kNone);
    team.notify(previous_in(team), steps.add(1));
  }
  verdict.expect(steps.wait_until(block, Compare::kEqual, kSingly + 1));
  for (u32 place = block.thread_rank(); place < kMany; place += block.size()) {
    team.notify(next_in(team), team.signal(2 + place).add(2));
  }
  const bool by_block = team.rank().value % 2 == 0;
  verdict.expect(by_block ? many.wait_all(block, Compare::kAtLeast, 2) : many.wait_all(Compare::kAtLeast, 2));
  verdict.expect(many.test_all(Compare::kAtLeast, 2));
  verdict.expect(team.signals(1, kMany + 2).test_any(Compare::kGreater, 3) == device::Signals::kNone);
  verdict.expect(team.signals(1, 0).test_all(Compare::kEqual, 9));
}

void a_wait_takes_many_signals(const Job& job) {
  Fixture fixture(job, {.signal_count = kMany + 3});
  fixture.launch(wait_for_many, {1, 7}, fixture.team());
  fixture.free();
}

// ---- Chunks, each of which the reader takes as soon as a count passes its number

// How the sender tells of a chunk, and how the reader learns of it.
enum class Telling { kPutSignal, kOneThreadsSignals, kFenceThenNotify, kFenceThenValue, kFenceThenAtomic };

struct Chunks {
  Telling telling;
  u32 count;
  u32 words;                    // of each
  device::Window<u32> even;     // takes the chunks with even numbers
  device::Window<u32> odd;      // may be the same
  device::Window<u64> counter;  // of one element
  u32* source;
};

__device__ u32 word_of(Rank origin, u32 index) {
  return 1 + origin.value * 1000003 + index * 7;
}

__device__ bool send_chunk(const cg::thread_block& block, const Chunks& chunks, u32 chunk) {
  const device::Team team = chunks.even.team();
  const device::Window<u32> window = chunk % 2 == 0 ? chunks.even : chunks.odd;
  const device::Signal::Change counted = team.signal(0).add(1);
  const u32 first = chunk * chunks.words;
  const device::Span<const u32> source(chunks.source + first, chunks.words);
  const Rank next = next_in(team);
  const bool leads = block.thread_rank() == 0;
  if (chunks.telling == Telling::kOneThreadsSignals) {
    return !leads || window.start_put_signal(next, first, source, counted);
  }
  const device::Signal::Change change =
      chunks.telling == Telling::kPutSignal ? counted : device::Signal::Change{};
  if (!window.start_put_signal(block, next, first, source, change) || !team.fence(block)) {
    return false;
  }
  if (!leads || chunks.telling == Telling::kPutSignal) {
    return true;
  }
  if (chunks.telling == Telling::kFenceThenNotify) {
    return team.notify(next, counted);
  }
  return chunks.telling == Telling::kFenceThenValue ? chunks.counter.put_value(next, 0, chunk + 1)
                                                    : chunks.counter.add(next, 0, 1);
}

__device__ bool await_chunk(const cg::thread_block& block, const Chunks& chunks, u32 chunk) {
  const device::Team team = chunks.even.team();
  if (chunks.telling >= Telling::kFenceThenValue) {
    return chunks.counter.wait_until(0, Compare::kGreater, chunk);
  }
  const device::Signal count = team.signal(0);
  if (chunk % 3 == 0) {
    return count.wait_at_least(block, chunk + 1);
  }
  while (chunk % 3 == 1 ? count.read() <= chunk : !count.test(Compare::kGreater, chunk)) {
    if (team.has_failed()) {
      return false;
    }
  }
  return true;
}

// Block 0 sends, and block 1 reads.
__global__ void pass_chunks(Verdict verdict, Chunks chunks) {
  const cg::thread_block block = cg::this_thread_block();
  const device::Team team = chunks.even.team();
  if (blockIdx.x == 0) {
    for (u32 index = block.thread_rank(); index < chunks.count * chunks.words; index += block.size()) {
      chunks.source[index] = word_of(team.rank(), index);
    }
    block.sync();
    for (u32 chunk = 0; chunk < chunks.count; ++chunk) {
      verdict.expect(send_chunk(block, chunks, chunk));
    }
    return;
  }
  for (u32 chunk = 0; chunk < chunks.count && verdict.expect(await_chunk(block, chunks, chunk)); ++chunk) {
    const device::Span<u32> region = (chunk % 2 == 0 ? chunks.even : chunks.odd).local();
    for (u32 word = block.thread_rank(); word < chunks.words; word += block.size()) {
      const u32 index = chunk * chunks.words + word;
      verdict.expect(region[index] == word_of(previous_in(team), index));
    }
  }
}

struct ChunkOptions {
  Telling telling;
  u32 count;
  u32 words;
  bool has_two_windows = false;  // the second is on the host
  Memory counter_memory = Memory::kDevice;
};

void check_chunks(const Job& job, const ChunkOptions& options) {
  const Array<u32> source(options.count * options.words);
  const Array<u32> on_gpu(options.count * options.words);
  const Array<u32> on_host(options.count * options.words, Memory::kPinned);
  const Array<u64> counter(1, options.counter_memory);
  Fixture fixture(job);
  const device::Window<u32> even = fixture.window(on_gpu);
  const device::Window<u32> odd = options.has_two_windows ? fixture.window(on_host) : even;
  const Chunks chunks{options.telling,         options.count, options.words, even, odd,
                      fixture.window(counter), source.data()};
  fixture.launch(pass_chunks, {2, 40}, chunks);
  fixture.free();
}

void a_signal_never_comes_before_its_data(const Job& job) {
  check_chunks(job, {Telling::kPutSignal, 6, 2201, true});
}

// A later chunk's signal must not overtake an earlier chunk.
void one_threads_signals_stay_in_order(const Job& job) {
  check_chunks(job, {Telling::kOneThreadsSignals, 64, 9});
}

void a_fence_orders_calls_on_any_windows(const Job& job) {
  check_chunks(job, {Telling::kFenceThenNotify, 6, 301, true});
  check_chunks(job, {Telling::kFenceThenValue, 6, 301, true, Memory::kPinned});
  check_chunks(job, {Telling::kFenceThenAtomic, 6, 301});
}

// ---- Order among the accesses to one word

// Each thread has a word of the next rank. Puts and atomics may take different paths.
__global__ void overwrite(Verdict verdict, device::Window<u64> window) {
  const device::Team team = window.team();
  const Rank next = next_in(team);
  for (u64 round = 1; round <= 3; ++round) {
    window.put_value(next, threadIdx.x, 100 * round);
    verdict.expect(team.fence());
    window.add(next, threadIdx.x, threadIdx.x);
    verdict.expect(team.fence());
    verdict.expect(window.get_value(next, threadIdx.x) == 100 * round + threadIdx.x);
  }
}

void a_fence_orders_puts_atomics_and_gets(const Job& job) {
  const Array<u64> on_gpu(3);
  const Array<u64> on_host(3, Memory::kPinned);
  Fixture fixture(job);
  for (const Array<u64>* region : {&on_gpu, &on_host}) {
    fixture.launch(overwrite, {1, 3}, fixture.window(*region));
    fixture.complete();
    expect_equal(region->read(), {300, 301, 302}, "the region");
  }
  fixture.free();
}

// All threads put to the next rank, one quiets, and the previous rank then looks there.
__global__ void tell_a_third_rank(Verdict verdict, device::Window<u64> window) {
  const device::Team team = window.team();
  window.put_value(next_in(team), threadIdx.x, word_of(team.rank(), threadIdx.x));
  __syncthreads();
  if (threadIdx.x == 0) {
    verdict.expect(team.quiet() && team.notify(previous_in(team), team.signal(0).set(1)));
  }
  verdict.expect(team.signal(0).wait_at_least(1));
  const Rank written{(team.rank().value + 2) % team.size()};
  verdict.expect(window.get_value(written, threadIdx.x) == word_of(next_in(team), threadIdx.x));
}

void a_quiet_covers_the_threads_that_synchronised(const Job& job) {
  const Array<u64> region(40);
  Fixture fixture(job);
  fixture.launch(tell_a_third_rank, {1, 40}, fixture.window(region));
  fixture.free();
}

__global__ void greet_all(Verdict verdict, device::Team team) {
  team.notify({static_cast<int>(threadIdx.x)}, team.signal(0).add(1));
  verdict.expect(team.signal(0).wait_until(Compare::kEqual, team.size() + 1));
}

// No barrier comes between. The second time, the memory may be that of the first.
void a_signal_straight_after_set_up_counts(const Job& job) {
  for (int time = 0; time < 2; ++time) {
    Fixture fixture(job);
    fixture.kernels().notify(job.next(), fixture.team().signal(0).add(1));
    fixture.launch(greet_all, {1, static_cast<u32>(job.size)}, fixture.team());
    fixture.free();
  }
}

const Scenarios kSignalScenarios{
    {"EveryComparisonWaitsForItsValue", every_comparison_waits_for_its_value},
    {"AWaitTakesManySignals", a_wait_takes_many_signals},
    {"ASignalNeverComesBeforeItsData", a_signal_never_comes_before_its_data},
    {"OneThreadsSignalsStayInOrder", one_threads_signals_stay_in_order},
    {"AFenceOrdersCallsOnAnyWindows", a_fence_orders_calls_on_any_windows},
    {"AFenceOrdersPutsAtomicsAndGets", a_fence_orders_puts_atomics_and_gets},
    {"AQuietCoversTheThreadsThatSynchronised", a_quiet_covers_the_threads_that_synchronised},
    {"ASignalStraightAfterSetUpCounts", a_signal_straight_after_set_up_counts},
};

}  // namespace
}  // namespace weft::test::in_kernel
