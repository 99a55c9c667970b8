// Single values, typed windows and atomics; floods of them; and the path that they take.

#include <algorithm>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

// ---- Values

// Of an odd size, and one that is larger than a request's value.
struct Colour {
  u8 parts[3];
};
struct Point {
  float coordinates[3];
};

// Copies element 1 of the next rank to its element 2.
template <class T>
__device__ bool copy_element(const device::Window<u8>& bytes) {
  const device::Window<T> window = bytes.as<T>();
  const device::Team team = window.team();
  return window.put_value(next_in(team), 2, window.get_value(next_in(team), 1), team.signal(0).add(1));
}

__global__ void copy_value(Verdict verdict, device::Window<u8> window, u32 size_bytes, u64 signals) {
  verdict.expect(size_bytes == sizeof(u8)       ? copy_element<u8>(window)
                 : size_bytes == sizeof(Colour) ? copy_element<Colour>(window)
                 : size_bytes == sizeof(double) ? copy_element<double>(window)
                                                : copy_element<Point>(window));
  verdict.expect(window.team().signal(0).wait_at_least(signals));
}

void values_of_any_type_are_put_and_got(const Job& job) {
  std::vector<u8> expected = random_bytes(job, {job.rank}, 40);
  expected[15] |= 0x80;  // the double's top bit, which a request keeps apart
  const Array<u8> region(expected);
  Fixture fixture(job);
  const device::Window<u8> window = fixture.window(region);
  u64 signals = 0;
  for (const u32 size_bytes : {sizeof(u8), sizeof(Colour), sizeof(double), sizeof(Point)}) {
    fixture.launch(copy_value, {}, window, size_bytes, ++signals);
    fixture.wait();
    std::copy_n(&expected[size_bytes], size_bytes, &expected[2 * size_bytes]);
    expect_equal(region.read(), expected, concat("the region after a value of ", size_bytes, " bytes"));
    job.world.barrier();
  }
  fixture.free();
}

// Rank r has 3r elements, so rank 0 has none. Rank 0 writes the first and the last of each.
__global__ void reach_the_ends(Verdict verdict, device::Window<u32> window, device::Span<u32> own) {
  const Rank owner{static_cast<int>(threadIdx.x)};
  const device::Size size = window.size(owner);
  verdict.expect(size == 3 * threadIdx.x && window.as<u64>().size(owner) == size / 2);
  verdict.expect(window.local().size() == own.size() &&
                 (own.size() == 0 || window.local().data() == own.data()));
  if (window.team().rank().value == 0) {
    const u32 ends[] = {10 + threadIdx.x, 20 + threadIdx.x};
    verdict.expect(window.put_strided(owner, 0, ends, {size == 0 ? 0U : 2U, 1, 1, size - 1}));
  }
}

void regions_may_differ_in_size_or_be_empty(const Job& job) {
  std::vector<u32> expected(3 * job.rank);
  const Array<u32> region(expected, Memory::kDevice, sizeof(u32));
  Fixture fixture(job);
  fixture.launch(reach_the_ends, {1, static_cast<u32>(job.size)}, fixture.window(region), region.in_kernel());
  fixture.free();
  if (job.rank != 0) {
    expected.front() = 10 + job.rank;
    expected.back() = 20 + job.rank;
  }
  expect_equal(region.read(), expected, "the region");
}

// ---- Atomics

// One thread's atomics on one element stay in order, so each result follows from the earlier ones.
template <class T>
__device__ void update_in_turn(Verdict verdict, const device::Window<T>& window, u32 offset, T large) {
  const Rank next = next_in(window.team());
  verdict.expect(window.swap(next, offset, 5) == 0);
  verdict.expect(window.add(next, offset, large));
  verdict.expect(window.fetch_add(next, offset, 2) == large + 5);
  for (int attempt = 6; attempt <= 7; ++attempt) {
    verdict.expect(window.compare_and_swap(next, offset, large + attempt, large + attempt - 7) == large + 7);
  }
  verdict.expect(window.fetch(next, offset) == large);
}

template <class T>
__device__ void update_bits(Verdict verdict, const device::Window<T>& window, u32 offset, T large) {
  const Rank next = next_in(window.team());
  verdict.expect(window.bitwise_or(next, offset, large | 0b1100));
  verdict.expect(window.fetch_and(next, offset, large | 0b0110) == (large | 0b1100));
  verdict.expect(window.bitwise_xor(next, offset, 0b0101));
  verdict.expect(window.fetch_or(next, offset, 0b0011) == (large | 0b0001));
  verdict.expect(window.bitwise_and(next, offset, large | 0b0110));
  verdict.expect(window.fetch_xor(next, offset, 0b0011) == (large | 0b0010));
}

struct Numbers {
  int before = 1;
  int small = 0;
  float single = 0;
  int after = 2;
  u64 wide = 0;
  double real = 0;
};
constexpr Numbers kUpdated{.small = -0x10000, .single = -1.5F, .wide = 0xfedcba98fffffff0, .real = -0x1.8p40};

__global__ void update_numbers(Verdict verdict, device::Window<Numbers> window) {
  constexpr Numbers kLarge = kUpdated;
  if (threadIdx.x == 0) {
    update_in_turn(verdict, window.as<int>(), 1, kLarge.small);
    update_bits(verdict, window.as<int>(), 1, kLarge.small);
    verdict.expect(window.as<int>().wait_until(1, device::Compare::kLess, 0));
  } else if (threadIdx.x == 1) {
    update_in_turn(verdict, window.as<float>(), 2, kLarge.single);
  } else if (threadIdx.x == 2) {
    update_in_turn(verdict, window.as<u64>(), 2, kLarge.wide);
    update_bits(verdict, window.as<u64>(), 2, kLarge.wide);
  } else {
    update_in_turn(verdict, window.as<double>(), 3, kLarge.real);
  }
}

void every_atomic_gives_its_result(const Job& job) {
  const Array<Numbers> on_gpu(1);
  const Array<Numbers> on_host(1, Memory::kPageable);
  Numbers expected = kUpdated;
  expected.small |= 1;
  expected.wide |= 1;
  Fixture fixture(job);
  for (const Array<Numbers>* region : {&on_gpu, &on_host}) {
    fixture.launch(update_numbers, {1, 4}, fixture.window(*region));
    fixture.complete();
    expect_equal(region->read(), {expected}, "the numbers");
  }
  fixture.free();
}

__global__ void take_tickets(Verdict, device::Window<u32> window, device::Span<u32> tickets) {
  for (u32 index = blockIdx.x * blockDim.x + threadIdx.x; index < tickets.size();
       index += gridDim.x * blockDim.x) {
    tickets[index] = window.fetch_add({0}, 0, 1);
    window.add({0}, 1, 1);
  }
}

// Two paths to one word must lose no update.
void kernels_and_hosts_share_a_counter(const Job& job) {
  constexpr u32 kByKernel = 96;
  constexpr u32 kByHost = 6;
  const u32 total = job.size * (kByKernel + kByHost);
  const std::vector<u32> one{1};
  const Array<u32> on_gpu(2);
  const Array<u32> taken(kByKernel);
  Fixture fixture(job);
  for (const Window<u32>& counter :
       {Window<u32>::register_memory(job.world, on_gpu.span()), Window<u32>::allocate(job.world, 2)}) {
    const auto uses = Window<u32>::allocate(job.world, total);
    fixture.launch(take_tickets, {2, 8}, fixture.window(counter), taken.in_kernel());
    std::vector<u32> tickets;
    while (tickets.size() < kByHost) {
      tickets.push_back(counter.fetch_and_op({Rank{0}, 0}, 1, Op::kSum));
      counter.accumulate({Rank{0}, 1}, one, Op::kSum);
    }
    counter.quiet();
    fixture.complete();
    expect(counter.fetch_and_op({Rank{0}, 1}, 0, Op::kNoOp) == total, "an addition was lost");
    const std::vector<u32> by_kernel = taken.read();
    tickets.insert(tickets.end(), by_kernel.begin(), by_kernel.end());
    for (const u32 ticket : tickets) {
      uses.accumulate({Rank{0}, ticket}, one, Op::kSum);
    }
    uses.collective_fence();
    expect(job.rank != 0 || std::count(uses.local().begin(), uses.local().end(), 1) == total,
           "a fetched value came twice");
    uses.free();
  }
  fixture.free();
}

// ---- Floods

// Each warp's requests have several targets and kinds.
__global__ void flood(Verdict verdict, device::Window<u32> window) {
  const device::Team team = window.team();
  const u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  const Rank target{static_cast<int>(team.rank().value + 1 + thread % (team.size() - 1)) % team.size()};
  verdict.expect(window.put_value(target, 1 + thread, thread + 1));
  if (thread % 8 == 0) {
    verdict.expect(window.add(target, 0, 1));
  } else if (thread % 64 == 1) {
    verdict.expect(window.fetch_add(target, 0, 1) < gridDim.x * blockDim.x);
  } else if (thread % 64 == 2) {
    verdict.expect(team.quiet());
  }
}

void thousands_of_threads_lose_nothing(const Job& job) {
  constexpr u32 kBlocks = 8;
  constexpr u32 kThreads = 256;
  std::vector<u32> expected{kBlocks * kThreads / 8 + kBlocks * kThreads / 64};
  while (expected.size() <= kBlocks * kThreads) {
    expected.push_back(expected.size());
  }
  const Array<u32> region(expected.size());
  Fixture fixture(job);
  fixture.launch(flood, {kBlocks, kThreads}, fixture.window(region));
  fixture.free();
  expect_equal(region.read(), expected, "the region");
}

// ---- Paths

enum class Access { kStore, kPut, kAtomic, kSignal };

// A store goes through the pointer, which `has_pointer` must predict.
__global__ void access(Verdict verdict, device::Window<u32> window, Rank target, Access kind,
                       bool has_pointer) {
  const u32 offset = window.team().rank().value * blockDim.x + threadIdx.x;
  if (kind == Access::kPut) {
    window.put_value(target, offset, 10);
  } else if (kind == Access::kAtomic) {
    window.add(target, offset, 100);
  } else if (kind == Access::kSignal) {
    window.team().notify(target, window.team().signal(0).add(1));
  } else if (verdict.expect((window.pointer(target) != nullptr) == has_pointer) && has_pointer) {
    window.pointer(target)[offset] += 1;
  }
}

// What reaches a neighbour without the proxy. Nothing reaches another node so.
enum class Direct { kNothing, kData, kEverything };

void check_paths(const Job& job, Direct to_neighbours) {
  const auto direct_to = [&](int rank) {
    return rank == job.rank                 ? Direct::kEverything
           : job.world.is_neighbour({rank}) ? to_neighbours
                                            : Direct::kNothing;
  };
  const Array<u32> region(job.size);
  Fixture fixture(job);
  const device::Window<u32> window = fixture.window(region);
  for (const Access kind : {Access::kPut, Access::kAtomic, Access::kSignal, Access::kStore}) {
    std::vector<u64> expected;
    for (int target = 0; target < job.size; ++target) {
      const Direct needed = kind == Access::kPut ? Direct::kData : Direct::kEverything;
      const bool is_queued = kind != Access::kStore && direct_to(target) < needed;
      expected.push_back(count_of(job, "kernel request", {target}) + (is_queued ? 1 : 0));
      fixture.launch(access, {}, window, {target}, kind, direct_to(target) != Direct::kNothing);
    }
    fixture.complete();
    for (int target = 0; target < job.size; ++target) {
      const u64 requests = count_of(job, "kernel request", {target});
      expect(requests == expected[target], "access ", static_cast<int>(kind), " leaves ", requests,
             " requests to rank ", target, ", not ", expected[target]);
    }
  }
  fixture.free();
  const std::vector<u32> written = region.read();
  for (int origin = 0; origin < job.size; ++origin) {
    expect(written[origin] == (direct_to(origin) == Direct::kNothing ? 110 : 111), "rank ", origin, " left ",
           written[origin]);
  }
}

// The kernel runs during a handler, which keeps the proxy away until all values are in the queue.
void small_values_travel_many_to_a_message(const Job& job) {
  constexpr u32 kValues = 48;
  const Array<u32> region(job.size * kValues);
  Fixture fixture(job);
  const device::Window<u32> window = fixture.window(region);
  const u64 requests_before = count_of(job, "kernel request", job.next());
  const u64 batches_before = count_of(job, "kernel batch", job.next());
  const auto run_kernel = job.runtime.on_request("run the kernel", [&](RequestToken) {
    fixture.launch(access, {1, kValues}, window, job.next(), Access::kPut, false);
    fixture.synchronize();
  });
  run_kernel.send(Rank{job.rank});
  job.runtime.drain();
  fixture.complete();
  const u64 requests = count_of(job, "kernel request", job.next()) - requests_before;
  const u64 batches = count_of(job, "kernel batch", job.next()) - batches_before;
  expect(requests == kValues && batches >= 1 && batches <= 2, requests, " requests took ", batches,
         " messages");
  fixture.free();
  const std::vector<u32> written = region.read();
  expect(std::count(written.begin(), written.end(), 10) == kValues, "a value was lost");
}

const Scenarios kElementScenarios{
    {"ValuesOfAnyTypeArePutAndGot", values_of_any_type_are_put_and_got},
    {"RegionsMayDifferInSizeOrBeEmpty", regions_may_differ_in_size_or_be_empty},
    {"EveryAtomicGivesItsResult", every_atomic_gives_its_result},
    {"KernelsAndHostsShareACounter", kernels_and_hosts_share_a_counter},
    {"ThousandsOfThreadsLoseNothing", thousands_of_threads_lose_nothing},
    {"NeighboursNeedNoProxy", [](const Job& job) { check_paths(job, Direct::kEverything); }},
    {"OnlyAtomicsAndSignalsTakeTheProxy", [](const Job& job) { check_paths(job, Direct::kData); }},
    {"EveryAccessTakesTheProxy", [](const Job& job) { check_paths(job, Direct::kNothing); }},
    {"SmallValuesTravelManyToAMessage", small_values_travel_many_to_a_message},
};

}  // namespace
}  // namespace weft::test::in_kernel
