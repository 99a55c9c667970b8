// Laplace's equation by Jacobi iteration, in one kernel that runs until the solution has converged. Each rank
// has a strip of rows. The kernel puts its edges into its neighbours' halos, and agrees with all ranks on
// when to stop; the host only waits. Then each rank solves the whole grid on the CPU, and compares every bit.

#include <cooperative_groups.h>
#include <weft/kernels.h>
#include <weft/launch.h>

#include <algorithm>
#include <cmath>
#include <weft/device.cuh>

#include "command_line.h"
#include "gpu_array.h"

namespace {

constexpr const char* kHelp = R"(usage: persistent_jacobi [ROWS_PER_RANK COLUMNS]

Solves Laplace's equation in one kernel that exchanges its own halos, and compares with the CPU.

example: mpiexec -n 4 --gpu-per-rank persistent_jacobi 250 1000
)";

namespace groups = cooperative_groups;
namespace device = weft::device;

constexpr int kThreads = 128;
constexpr int kSweepsPerCheck = 4;
constexpr float kTolerance = 0.05F;

// Each holds the last sweep whose edge has come from that side.
enum SignalIndex { kFromAbove, kFromBelow, kSignalCount };

// Rows 1 to `rows` are the strip's own, and one on each side is its halo. The grid's rim never changes.
struct Strip {
  int rows;
  int columns;

  __host__ __device__ size_t row(int index) const { return size_t(index) * columns; }
  __host__ __device__ size_t cells() const { return row(rows + 2); }
  // Sweeps write two planes in turn, so a neighbour that is a sweep ahead spoils no halo in use.
  __host__ __device__ size_t plane(int sweep) const { return sweep % 2 * cells(); }

  // Relaxes every `step`th cell, and gives the largest change.
  __host__ __device__ float relax(const float* now, float* next, size_t first, size_t step) const {
    float largest = 0;
    for (size_t at = row(1) + first; at < row(rows + 1); at += step) {
      if (const int column = at % columns; column != 0 && column != columns - 1) {
        next[at] = 0.25F * (now[at - columns] + now[at + columns] + now[at - 1] + now[at + 1]);
        largest = fmaxf(largest, fabsf(next[at] - now[at]));
      }
    }
    return largest;
  }
};

struct Progress {
  float largest_change;
  int sweeps;
};

__device__ bool swap_edges(const groups::grid_group& grid, const device::Window<float>& planes, Strip strip,
                           int sweep) {
  const device::Team team = planes.team();
  const weft::Rank above{team.rank().value - 1};
  const weft::Rank below{team.rank().value + 1};
  const bool has_above = above.value >= 0;
  const bool has_below = below.value < team.size();
  const auto offset = [&](int row) { return strip.plane(sweep) + strip.row(row); };
  const auto edge = [&](int row) { return planes.local().subspan(offset(row), strip.columns); };

  if (has_above) {
    planes.put_signal(grid, above, offset(strip.rows + 1), edge(1), team.signal(kFromBelow).set(sweep));
  }
  if (has_below) {
    planes.put_signal(grid, below, offset(0), edge(strip.rows), team.signal(kFromAbove).set(sweep));
  }
  return team.signal(kFromAbove).wait_at_least(grid, has_above ? sweep : 0) &&
         team.signal(kFromBelow).wait_at_least(grid, has_below ? sweep : 0);
}

// After a failure it just returns: the host reports the cause.
__global__ void solve(device::Window<float> planes, Strip strip, Progress* progress) {
  const groups::grid_group grid = groups::this_grid();
  float* const cells = planes.local().data();
  for (int sweep = 1;; ++sweep) {
    const float change = strip.relax(cells + strip.plane(sweep - 1), cells + strip.plane(sweep),
                                     grid.thread_rank(), grid.size());
    if (!swap_edges(grid, planes, strip, sweep)) {
      return;
    }
    if (sweep % kSweepsPerCheck != 0) {
      continue;
    }

    if (grid.thread_rank() == 0) {
      *progress = {0, sweep};
    }
    grid.sync();
    // Floats that are not negative compare as their bits do.
    atomicMax(reinterpret_cast<int*>(&progress->largest_change), __float_as_int(change));
    const device::Span<float> largest(&progress->largest_change, 1);
    if (!planes.team().allreduce(grid, largest, device::Op::kMax) || largest[0] < kTolerance) {
      return;
    }
  }
}

// Both planes. The values are rough, so that a stale edge shows after one sweep.
std::vector<float> starting_values(Strip strip, int first_row) {
  std::vector<float> values(2 * strip.cells());
  for (size_t at = 0; at < strip.cells(); ++at) {
    const size_t y = first_row + at / strip.columns;
    const size_t x = at % strip.columns;
    values[at] = values[strip.cells() + at] = (x * x + 37 * y * y + x * y) % 101 / 70.0F;
  }
  return values;
}

struct Solution {
  std::vector<float> planes;
  int sweeps = 0;
};

Solution solve_together(const weft::Team& world, Strip strip) {
  const GpuArray<float> cells(starting_values(strip, world.rank().value * strip.rows));
  const GpuArray<Progress> progress(1);
  const auto window = weft::Window<float>::register_memory(world, cells.span());
  const weft::Kernels kernels(world, {.signal_count = kSignalCount});

  const size_t blocks =
      std::min<size_t>(1 + strip.cells() / kThreads, weft::most_resident_blocks(solve, kThreads));
  weft::launch(solve, {.blocks = dim3(blocks), .threads = kThreads}, kernels.window(window), strip,
               progress.data());
  check(cudaDeviceSynchronize());
  kernels.free();  // throws if a kernel has failed
  window.free();
  return {cells.to_host(), progress.to_host()[0].sweeps};
}

Solution solve_alone(Strip whole) {
  std::vector<float> planes = starting_values(whole, 0);
  for (int sweep = 1;; ++sweep) {
    const float change = whole.relax(&planes[whole.plane(sweep - 1)], &planes[whole.plane(sweep)], 0, 1);
    if (sweep % kSweepsPerCheck == 0 && change < kTolerance) {
      return {planes, sweep};
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const auto sizes = read_sizes(argc, argv, kHelp, {250, 1000});
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();
  const Strip strip{sizes[0], sizes[1]};
  const Strip whole{strip.rows * world.size(), strip.columns};

  const Solution together = solve_together(world, strip);
  const Solution alone = solve_alone(whole);
  const float* got = &together.planes[strip.plane(alone.sweeps)];
  const float* wanted = &alone.planes[whole.plane(alone.sweeps) + whole.row(world.rank().value * strip.rows)];
  if (together.sweeps != alone.sweeps || !std::equal(got, got + strip.cells(), wanted)) {
    throw std::runtime_error("the result differs from that of the CPU");
  }
  std::printf("rank %d converged in %d sweeps: equal to the reference\n", world.rank().value, alone.sweeps);
} catch (const std::exception& failure) {
  return report("persistent_jacobi", failure);
}
