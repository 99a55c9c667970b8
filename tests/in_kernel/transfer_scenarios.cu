// Puts and gets of every form, by every kind of group, on every kind of memory.

#include <cooperative_groups.h>

#include <deque>

#include "tests/in_kernel/transfer_plan.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

namespace cg = cooperative_groups;

// One rank's part in a plan.
struct Work {
  device::Window<u8> window;
  device::Span<const Transfer> transfers;
  u8* local;
  u64 signals;  // the count after this work
};

// Calls the form with no group, or with the one that is given.
template <class... Group>
__device__ bool call_any_form(const Work& work, const Transfer& transfer, Rank target, device::Span<u8> data,
                              const Group&... group) {
  const device::Window<u8>& window = work.window;
  const device::Signal::Change counted = window.team().signal(0).add(1);
  const u32 offset = transfer.remote_offset;
  bool is_started = false;
  switch (transfer.form) {
    case Form::kPut:
      return window.put(group..., target, offset, data);
    case Form::kPutSignal:
      return window.put_signal(group..., target, offset, data, counted);
    case Form::kPutStrided:
      return window.put_strided(group..., target, offset, data.data(), transfer.strides);
    case Form::kGet:
      return window.get(group..., target, offset, data);
    case Form::kGetStrided:
      return window.get_strided(group..., target, offset, data.data(), transfer.strides);
    case Form::kStartPut:
      is_started = window.start_put(group..., target, offset, data);
      break;
    case Form::kStartPutSignal:
      is_started = window.start_put_signal(group..., target, offset, data, counted);
      break;
    case Form::kStartGet:
      is_started = window.start_get(group..., target, offset, data);
      break;
  }
  return is_started && window.team().quiet(group...);
}

// Every form of every group would take too long to compile.
template <class Group>
__device__ bool put_signal_or_get(const Work& work, const Transfer& transfer, Rank target,
                                  device::Span<u8> data, const Group& group) {
  const device::Signal::Change counted = work.window.team().signal(0).add(1);
  return transfer.is_get() ? work.window.get(group, target, transfer.remote_offset, data)
                           : work.window.put_signal(group, target, transfer.remote_offset, data, counted);
}

// Backwards, so that a thread takes other bytes than it does in the call.
template <class Group>
__device__ void invert(const Group& group, u8* to, const u8* from, u32 size_bytes) {
#pragma unroll 1
  for (u32 done = group.thread_rank(); done < size_bytes; done += group.size()) {
    const u32 index = size_bytes - 1 - done;
    to[index] = ~from[index];
  }
}

struct OneThread {
  __device__ u32 thread_rank() const { return 0; }
  __device__ u32 size() const { return 1; }
  __device__ void sync() const {}
};

// Shares the transfers out among the grid's groups.
template <class Group, class Call>
__device__ void follow(Verdict verdict, const Work& work, const Group& group, u8* staging, Call call) {
  const device::Team team = work.window.team();
  const cg::grid_group grid = cg::this_grid();
  const u32 first = grid.thread_rank() / group.size();
  for (u32 index = first; index < work.transfers.size(); index += grid.size() / group.size()) {
    const Transfer transfer = work.transfers[index];
    u8* const slot = work.local + transfer.slot_offset;
    u8* const used = transfer.is_staged ? staging : slot;
    invert(group, used, slot, transfer.slot_bytes);
    if (transfer.is_get()) {
      group.sync();
    }
    const Rank target{(team.rank().value + transfer.distance) % team.size()};
    verdict.expect(call(transfer, target, {used + transfer.offset_in_slot, transfer.strides.run}));
    invert(group, slot, used, transfer.slot_bytes);
    group.sync();
  }
}

__global__ void by_threads(Verdict verdict, Work work) {
  alignas(16) u8 staging[kMostStagedBytes];
  follow(verdict, work, OneThread(), staging,
         [&](const Transfer& transfer, Rank target, device::Span<u8> data) {
           return call_any_form(work, transfer, target, data);
         });
}

__global__ void by_blocks(Verdict verdict, Work work) {
  __shared__ alignas(16) u8 staging[kMostStagedBytes];
  const cg::thread_block block = cg::this_thread_block();
  follow(verdict, work, block, staging, [&](const Transfer& transfer, Rank target, device::Span<u8> data) {
    return call_any_form(work, transfer, target, data, block);
  });
}

template <unsigned kThreads>
__global__ void by_tiles(Verdict verdict, Work work) {
  const auto tile = cg::tiled_partition<kThreads>(cg::this_thread_block());
  follow(verdict, work, tile, nullptr, [&](const Transfer& transfer, Rank target, device::Span<u8> data) {
    return put_signal_or_get(work, transfer, target, data, tile);
  });
}

__global__ void by_the_grid(Verdict verdict, Work work) {
  const cg::grid_group grid = cg::this_grid();
  follow(verdict, work, grid, nullptr, [&](const Transfer& transfer, Rank target, device::Span<u8> data) {
    return put_signal_or_get(work, transfer, target, data, grid);
  });
}

__global__ void count_signals(Verdict verdict, Work work) {
  const device::Team team = work.window.team();
  verdict.expect(team.quiet() && team.signal(0).wait_at_least(work.signals));
}

Plan::Options every_form(std::vector<u32> sizes) {
  return {{Form::kPut, Form::kStartPut, Form::kPutSignal, Form::kStartPutSignal, Form::kPutStrided,
           Form::kGet, Form::kStartGet, Form::kGetStrided},
          std::move(sizes),
          true};
}

Plan::Options two_forms(std::vector<u32> sizes) {
  return {{Form::kPutSignal, Form::kGet}, std::move(sizes)};
}

// One rank's memory for a plan.
struct Part {
  Part(const Plan& its_plan, int its_rank, Memory region_memory = Memory::kDevice,
       Memory local_memory = Memory::kDevice)
      : plan(its_plan),
        rank(its_rank),
        transfers(plan.transfers),
        region(plan.first_region(rank), region_memory),
        local(plan.first_local(rank), local_memory) {}

  Work work(const device::Window<u8>& window) const {
    return {window, transfers.in_kernel(), local.data(), plan.signals};
  }
  void check() const {
    expect_equal(region.read(), plan.last_region(rank), "the region");
    expect_equal(local.read(), plan.last_local(rank), "the local memory");
  }

  const Plan& plan;
  int rank;
  Array<Transfer> transfers;
  Array<u8> region;
  Array<u8> local;
};

struct Round {
  void (*kernel)(Verdict, Work);
  Grid grid;
  Plan::Options options;
  Memory region_memory = Memory::kDevice;
  Memory local_memory = Memory::kDevice;
};

// Each round has a window of its own.
void check_rounds(const Job& job, const std::vector<Round>& rounds) {
  std::deque<Plan> plans;
  std::deque<Part> parts;
  Fixture fixture(job);
  u64 signals = 0;
  for (const Round& round : rounds) {
    const Plan& plan = plans.emplace_back(job, job.size, round.options);
    const Part& part = parts.emplace_back(plan, job.rank, round.region_memory, round.local_memory);
    Work work = part.work(fixture.window(part.region));
    work.signals = signals += plan.signals;
    fixture.launch(round.kernel, round.grid, work);
    fixture.launch(count_signals, {}, work);
    fixture.complete();
    part.check();
  }
  fixture.free();
}

void threads_move_any_bytes(const Job& job) {
  check_rounds(job, {{by_threads, {2, 21}, every_form({0, 1, 3, 8, 15, 16, 33, 256, 257})}});
}

void blocks_of_any_shape_move_any_bytes(const Job& job) {
  check_rounds(job, {{by_blocks, {3, {7, 3, 2}}, every_form({0, 1, 17, 300, 8500})},
                     {by_blocks, {2, 1}, every_form({})}});
}

void tiles_warps_and_grids_move_any_bytes(const Job& job) {
  check_rounds(job, {{by_tiles<4>, {1, 40}, two_forms({0, 1, 7, 16, 65, 255, 2100})},
                     {by_tiles<32>, {1, 64}, two_forms({0, 5, 512, 2100})},
                     {by_the_grid, {3, 33, true}, two_forms({0, 5, 8500})}});
}

// Neighbours differ in their kind of memory.
void any_memory_is_a_region(const Job& job) {
  std::vector<Memory> memories = gpu_memories();
  memories.push_back(Memory::kPinned);
  const std::size_t reached_by_kernels = memories.size();
  memories.push_back(Memory::kPageable);
  std::vector<Round> rounds;
  for (std::size_t round = 0; round < memories.size(); ++round) {
    rounds.push_back({by_tiles<32>,
                      {1, 64},
                      two_forms({2100}),
                      memories[(round + job.rank) % memories.size()],
                      memories[round % reached_by_kernels]});
  }
  check_rounds(job, rounds);
}

void an_allocated_window_is_a_region(const Job& job) {
  const Plan plan(job, job.size, every_form({2100}));
  const Part part(plan, job.rank);
  Fixture fixture(job);
  const auto window = Window<u8>::allocate(job.world, plan.region_bytes);
  const std::span<u8> region = window.local();
  const std::vector<u8> first = plan.first_region(job.rank);
  std::copy(first.begin(), first.end(), region.begin());
  job.world.barrier();
  fixture.launch(by_blocks, {2, 32}, part.work(fixture.window(window)));
  fixture.complete();
  expect_equal({region.begin(), region.end()}, plan.last_region(job.rank), "the region");
  expect_equal(part.local.read(), plan.last_local(job.rank), "the local memory");
  fixture.free();
}

// Each image has a stream, and its first kernel waits for no other image's.
void check_images(const Job& job, bool maps_regions) {
  constexpr int kImages = 3;
  const Plan plan(job, kImages, every_form({9, 2100}));
  std::deque<Part> parts;
  std::vector<std::span<u8>> regions;
  for (int image = 0; image < kImages; ++image) {
    regions.push_back(parts.emplace_back(plan, image).region.span());
  }
  const Launcher launchers[kImages];
  const u64 requests_before = count_of(job, "kernel request", {job.rank});
  const Images images(job.runtime, kImages, {{.signal_count = 1}, maps_regions});
  const std::vector<device::Window<u8>> windows = images.window(regions);
  for (const auto kernel : {by_blocks, count_signals}) {
    for (int image = 0; image < kImages; ++image) {
      launchers[image].launch(kernel, {2, 32}, parts[image].work(windows[image]));
    }
  }
  for (const Launcher& launcher : launchers) {
    launcher.synchronize();
  }
  images.check();
  for (int image = 0; image < kImages; ++image) {
    expect(images.team({image}).rank().value == image && images.team({image}).size() == kImages, "image ",
           image, " has another's team");
    launchers[image].check_verdict();
    parts[image].check();
  }
  const u64 requests = count_of(job, "kernel request", {job.rank}) - requests_before;
  expect((requests == 0) == maps_regions, "the proxy took ", requests, " requests");
}

const Scenarios kTransferScenarios{
    {"ThreadsMoveAnyBytes", threads_move_any_bytes},
    {"BlocksOfAnyShapeMoveAnyBytes", blocks_of_any_shape_move_any_bytes},
    {"TilesWarpsAndGridsMoveAnyBytes", tiles_warps_and_grids_move_any_bytes},
    {"AnyMemoryIsARegion", any_memory_is_a_region},
    {"AnAllocatedWindowIsARegion", an_allocated_window_is_a_region},
    {"ImagesReachEachOtherDirectly", [](const Job& job) { check_images(job, true); }},
    {"ImagesReachEachOtherByProxy", [](const Job& job) { check_images(job, false); }},
};

}  // namespace
}  // namespace weft::test::in_kernel
