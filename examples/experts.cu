// One mixture-of-experts layer in one kernel, with an expert on each rank. A gate picks experts for each
// token by its values, so only the GPU knows how many tokens go where. The CPU then checks every value.
//
//   dispatch   a warp puts each token into its expert's inbox, and then signals carry the counts
//   compute    a warp applies the expert to each token that came, and puts the result back with a signal
//   combine    once all results have been counted, each token becomes the weighted sum of its own

#include <cooperative_groups.h>
#include <weft/kernels.h>
#include <weft/launch.h>

#include <algorithm>
#include <random>
#include <weft/device.cuh>

#include "command_line.h"
#include "gpu_array.h"

namespace {

constexpr const char* kHelp = R"(usage: experts [TOKENS WIDTH]

Runs a mixture-of-experts layer in one kernel, with an expert on each rank, and checks every value.

example: mpiexec -n 4 --gpu-per-rank experts 512 1024
)";

namespace groups = cooperative_groups;
namespace device = weft::device;

constexpr int kThreads = 128;
constexpr int kWarpThreads = 32;
constexpr int kChoices = 2;  // experts for each token

// One signal counts the results. Each rank has another, which it sets to 1 + the tokens that it has sent.
enum SignalIndex { kResults, kFirstCount };

// ---- The model. Its numbers are small and whole, so no rounding hides a mistake.

// Low ranks are the more popular.
__host__ __device__ int gate(const float* token, int choice, int experts) {
  const int key = int(token[0]);
  return (min(key % experts, key / 8 % experts) + choice) % experts;
}

__host__ __device__ float apply_expert(int expert, float value) {
  return value * (expert + 2) + 1;
}

__host__ __device__ float weight(int choice) {
  return choice == 0 ? 0.75F : 0.25F;
}

// ---- The layer

struct Layer {
  int tokens;
  int width;
  float* values;                  // the tokens, which their results replace
  int* sent;                      // by expert; 0 at first
  size_t* places;                 // in `results`, by token and choice
  device::Window<float> inbox;    // by the token's rank and its slot
  device::Window<float> results;  // by expert and slot

  // Room for the worst case, in which all choices are one expert.
  __host__ __device__ size_t place(int rank, int slot) const {
    return (size_t(rank) * tokens * kChoices + slot) * width;
  }
};

struct Workers {
  groups::grid_group grid = groups::this_grid();
  groups::thread_block_tile<kWarpThreads> warp =
      groups::tiled_partition<kWarpThreads>(groups::this_thread_block());
  int warp_index = grid.thread_rank() / kWarpThreads;
  int warp_count = grid.size() / kWarpThreads;
};

__device__ void dispatch(const Workers& workers, const Layer& layer) {
  const device::Team team = layer.inbox.team();
  const int self = team.rank().value;
  for (int route = workers.warp_index; route < layer.tokens * kChoices; route += workers.warp_count) {
    const float* token = layer.values + size_t(route / kChoices) * layer.width;
    const int expert = gate(token, route % kChoices, team.size());
    int slot = 0;
    if (workers.warp.thread_rank() == 0) {
      slot = atomicAdd(&layer.sent[expert], 1);
      layer.places[route] = layer.place(expert, slot);
    }
    slot = workers.warp.shfl(slot, 0);
    layer.inbox.put(workers.warp, weft::Rank{expert}, layer.place(self, slot), {token, size_t(layer.width)});
  }

  team.fence(workers.grid);  // a count arrives after its tokens
  for (int expert = workers.grid.thread_rank(); expert < team.size(); expert += workers.grid.size()) {
    team.notify(weft::Rank{expert}, team.signal(kFirstCount + self).set(1 + layer.sent[expert]));
  }
}

__device__ void compute(const Workers& workers, const Layer& layer) {
  const device::Team team = layer.inbox.team();
  const int self = team.rank().value;
  for (int source = 0; source < team.size(); ++source) {
    const device::Signal count = team.signal(kFirstCount + source);
    if (!count.wait_at_least(workers.warp, 1)) {
      return;
    }
    const int arrived = count.read() - 1;
    for (int slot = workers.warp_index; slot < arrived; slot += workers.warp_count) {
      const device::Span<float> token = layer.inbox.local().subspan(layer.place(source, slot), layer.width);
      for (int at = workers.warp.thread_rank(); at < layer.width; at += kWarpThreads) {
        token[at] = apply_expert(self, token[at]);
      }
      layer.results.put_signal(workers.warp, weft::Rank{source}, layer.place(self, slot), token,
                               team.signal(kResults).add(1));
    }
  }
}

__device__ void combine(const groups::grid_group& grid, const Layer& layer) {
  if (!layer.results.team().signal(kResults).wait_at_least(grid, layer.tokens * kChoices)) {
    return;  // the host reports the cause
  }
  const device::Span<float> results = layer.results.local();
  for (size_t at = grid.thread_rank(); at < size_t(layer.tokens) * layer.width; at += grid.size()) {
    const size_t* places = layer.places + at / layer.width * kChoices;
    float sum = 0;
    for (int choice = 0; choice < kChoices; ++choice) {
      sum += weight(choice) * results[places[choice] + at % layer.width];
    }
    layer.values[at] = sum;
  }
}

__global__ void forward(Layer layer) {
  const Workers workers;
  dispatch(workers, layer);
  compute(workers, layer);
  combine(workers.grid, layer);
}

std::vector<float> run_together(const weft::Team& world, const std::vector<float>& input, int width) {
  const int tokens = input.size() / width;
  const GpuArray<float> values(input);
  const GpuArray<int> sent(world.size());
  const GpuArray<size_t> places(tokens * kChoices);
  const GpuArray<float> inbox_memory(world.size() * kChoices * input.size());
  const GpuArray<float> results_memory(world.size() * kChoices * input.size());
  const auto inbox = weft::Window<float>::register_memory(world, inbox_memory.span());
  const auto results = weft::Window<float>::register_memory(world, results_memory.span());
  const weft::Kernels kernels(world, {.signal_count = unsigned(kFirstCount + world.size())});

  const Layer layer{tokens,
                    width,
                    values.data(),
                    sent.data(),
                    places.data(),
                    kernels.window(inbox),
                    kernels.window(results)};
  const int blocks =
      std::min(1 + tokens * kWarpThreads / kThreads, weft::most_resident_blocks(forward, kThreads));
  weft::launch(forward, {.blocks = dim3(blocks), .threads = kThreads}, layer);
  check(cudaDeviceSynchronize());
  kernels.free();  // throws if a kernel has failed
  inbox.free();
  results.free();
  return values.to_host();
}

std::vector<float> run_alone(int experts, const std::vector<float>& input, int width) {
  std::vector<float> output(input.size());
  for (size_t at = 0; at < input.size(); ++at) {
    for (int choice = 0; choice < kChoices; ++choice) {
      output[at] += weight(choice) * apply_expert(gate(&input[at - at % width], choice, experts), input[at]);
    }
  }
  return output;
}

}  // namespace

int main(int argc, char** argv) try {
  const auto sizes = read_sizes(argc, argv, kHelp, {512, 1024});
  const int tokens = sizes[0];
  const int width = sizes[1];
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();

  std::mt19937 random(world.rank().value);
  std::vector<float> input(size_t(tokens) * width);
  std::generate(input.begin(), input.end(), [&] { return random() % 1000; });
  if (run_together(world, input, width) != run_alone(world.size(), input, width)) {
    throw std::runtime_error("the result differs from that of the CPU");
  }
  std::printf("rank %d combined %d tokens: equal to the reference\n", world.rank().value, tokens);
} catch (const std::exception& failure) {
  return report("experts", failure);
}
