// The helpers of weft/launch.h.

#include <cooperative_groups.h>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"
#include "weft/launch.h"

namespace weft::test::in_kernel {
namespace {

namespace groups = cooperative_groups;

// It polls by itself, so it executes nothing that the proxy brings: a kernel of Weft's has to.
__global__ void hold_the_card(Verdict verdict, device::Window<u64> flags, Rank next, u64 value) {
  const groups::grid_group grid = groups::this_grid();
  grid.sync();
  if (grid.thread_rank() == 0) {
    verdict.expect(flags.put_value(next, 0, value));
    const volatile u64* flag = flags.local().data();
    while (*flag != value) {
    }
  }
  grid.sync();
}

void the_largest_grid_leaves_room_for_wefts_kernels(const Job& job) {
  const Array<u64> flag(1);
  Fixture fixture(job);
  const device::Window<u64> flags = fixture.window(flag);
  for (const unsigned int threads : {32, 512}) {
    const int blocks = most_resident_blocks(hold_the_card, threads);
    launch(hold_the_card, {dim3(blocks), threads, 0, fixture.stream()}, fixture.verdict(), flags, job.next(),
           threads);
    fixture.complete();
  }
  fixture.free();
}

__global__ void __launch_bounds__(256) count_blocks(u32* count) {
  if (threadIdx.x == 0) {
    atomicAdd(count, 1);
  }
}

__global__ void count_for_images(device::PerImage<u32*, 2> counts) {
  if (threadIdx.x == 0) {
    atomicAdd(counts.mine(), 1);
  }
}

void a_refused_launch_names_its_numbers(const Job& /*job*/) {
  using Kind = Error::Kind;
  const Array<u32> count(1);
  const auto refused = [&](const LaunchOptions& options, Kind kind,
                           std::initializer_list<std::string> parts) {
    expect_error([&] { launch(count_blocks, options, count.data()); }, kind, parts);
  };
  const unsigned int most = most_resident_blocks(count_blocks, 256);
  refused({most + 1, 256}, Kind::kOutOfResources,
          {std::to_string(most + 1) + " blocks of 256 threads", "at most " + std::to_string(most) + " fit"});
  refused({{1 << 30, 1 << 15, 2}, 256}, Kind::kOutOfResources, {std::to_string(1ULL << 46) + " blocks"});
  refused({0, 256}, Kind::kInvalidArgument, {"no blocks"});
  refused({1, 0}, Kind::kInvalidArgument, {"0 threads", "1 to 256"});
  refused({1, {16, 17}}, Kind::kInvalidArgument, {"272 threads", "1 to 256"});
  refused({1, 32, 1 << 20}, Kind::kInvalidArgument, {"1048576 bytes of dynamic shared memory"});
  refused({1, {1, 1, 128}}, Kind::kSystem, {"launch: ", "(cudaError"});
  check(cudaGetLastError(), "the error that a refused launch leaves");

  const auto images_refused = [&](std::size_t images, dim3 blocks, Kind kind, const std::string& part) {
    expect_error(
        [&] {
          launch_images(count_for_images, {blocks, 256}, std::vector(images, count.data()));
        },
        kind, {std::to_string(images) + " images", part});
  };
  const unsigned int most_of_all = most_resident_blocks(count_for_images, 256);
  images_refused(2, most_of_all, Kind::kOutOfResources, std::to_string(2 * most_of_all) + " blocks");
  images_refused(0, 1, Kind::kInvalidArgument, "holds 1 to 2");
  images_refused(3, 1, Kind::kInvalidArgument, "holds 1 to 2");
  images_refused(2, {1, 2}, Kind::kInvalidArgument, "y is 2");

  launch(count_blocks, {most, 256}, count.data());
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  expect_equal(count.read(), {most}, "the blocks that ran");
}

constexpr int kImages = 3;
constexpr u32 kBlocksOfEach = 2;

// The last block of each image speaks for it.
__global__ void sum_over_images(device::PerImage<device::Team> teams, Verdict verdict, u32* values) {
  const device::Team team = teams.mine();
  verdict.expect(team.rank().value == teams.image().value && gridDim.x == kBlocksOfEach);
  if (blockIdx.x == gridDim.x - 1) {
    const device::Span<u32> value(values + team.rank().value, 1);
    verdict.expect(team.allreduce(groups::this_thread_block(), value, device::Op::kSum));
  }
}

void images_run_as_rows_of_one_grid(const Job& job) {
  for (const bool maps_regions : {true, false}) {
    const Array<u32> values(std::vector<u32>{1, 20, 300});
    const Launcher launcher;
    const Images images(job.runtime, kImages, {.maps_regions = maps_regions});
    std::vector<device::Team> teams;
    for (int image = 0; image < kImages; ++image) {
      teams.push_back(images.team(Rank{image}));
    }
    launch_images(sum_over_images, {kBlocksOfEach, 32, 0, launcher.stream()}, teams, launcher.verdict(),
                  values.data());
    launcher.synchronize();
    images.check();
    launcher.check_verdict();
    expect_equal(values.read(), {321, 321, 321}, "the sums");
  }
}

const Scenarios kLaunchScenarios{
    {"TheLargestGridLeavesRoomForWeftsKernels", the_largest_grid_leaves_room_for_wefts_kernels},
    {"ARefusedLaunchNamesItsNumbers", a_refused_launch_names_its_numbers},
    {"ImagesRunAsRowsOfOneGrid", images_run_as_rows_of_one_grid},
};

}  // namespace
}  // namespace weft::test::in_kernel
