// A table of counts that is spread over the GPUs of all ranks. In one kernel, every thread adds keys with
// remote atomics, all ranks meet in a barrier, and every thread looks its keys up. The CPU checks the counts.

#include <cooperative_groups.h>
#include <weft/kernels.h>
#include <weft/launch.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <random>
#include <weft/device.cuh>

#include "command_line.h"
#include "gpu_array.h"

namespace {

constexpr const char* kHelp = R"(usage: gpu_hash_table [KEYS_PER_RANK]

Counts keys in a table that is spread over all GPUs, by atomics from one kernel, and checks the counts.

example: mpiexec -n 4 --gpu-per-rank gpu_hash_table 50000
)";

namespace device = weft::device;

using Key = std::uint64_t;
using Count = std::uint64_t;

constexpr int kThreads = 128;

// Open addressing with linear probing, in a table that is never full. A slot is two words: a key, or 0 while
// it is free, and its count. After a failure every slot reads as free, so the loops end.
class CountTable {
 public:
  CountTable(device::Window<std::uint64_t> words, size_t slots_per_rank)
      : words_(words), slots_per_rank_(slots_per_rank) {}

  // Of all threads that race for a free slot, compare-and-swap lets one have it. The key is not 0.
  __device__ void add(Key key, Count count) const {
    for (size_t probe = 0;; ++probe) {
      const Slot slot = slot_of(key, probe);
      const Key holder = words_.compare_and_swap(slot.owner, slot.offset, kFree, key);
      if (holder == kFree || holder == key) {
        words_.add(slot.owner, slot.offset + 1, count);
        return;
      }
    }
  }

  // Plain gets are enough while nobody adds.
  __device__ Count find(Key key) const {
    for (size_t probe = 0;; ++probe) {
      const Slot slot = slot_of(key, probe);
      const Key holder = words_.get_value(slot.owner, slot.offset);
      if (holder == kFree || holder == key) {
        return words_.get_value(slot.owner, slot.offset + 1);
      }
    }
  }

  __device__ device::Team team() const { return words_.team(); }

 private:
  static constexpr Key kFree = 0;

  struct Slot {
    weft::Rank owner;
    size_t offset;
  };

  __device__ Slot slot_of(Key key, size_t probe) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const size_t slot = ((key * kGoldenRatio >> 32) + probe) % (slots_per_rank_ * team().size());
    return {weft::Rank{int(slot / slots_per_rank_)}, 2 * (slot % slots_per_rank_)};
  }

  device::Window<std::uint64_t> words_;
  size_t slots_per_rank_;
};

__global__ void count_keys(CountTable table, const Key* keys, size_t key_count, Count* counts) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (size_t index = grid.thread_rank(); index < key_count; index += grid.size()) {
    table.add(keys[index], 1);
  }
  if (!table.team().barrier(grid)) {
    return;  // the host reports the cause
  }
  for (size_t index = grid.thread_rank(); index < key_count; index += grid.size()) {
    counts[index] = table.find(keys[index]);
  }
}

// Ranks draw from one pool of `count` keys, so they meet on most.
std::vector<Key> keys_of(int rank, size_t count) {
  std::mt19937_64 random(rank);
  std::vector<Key> keys(count);
  for (Key& key : keys) {
    const Key drawn = 1 + random() % count;
    key = drawn * drawn * drawn;  // consecutive keys would hardly ever collide
  }
  return keys;
}

// How often each of this rank's keys occurs in all ranks.
std::vector<Count> count_together(const weft::Team& world, size_t key_count) {
  const size_t slots_per_rank = 1 + 2 * key_count / world.size();
  const GpuArray<Key> keys(keys_of(world.rank().value, key_count));
  const GpuArray<Count> counts(key_count);
  const GpuArray<std::uint64_t> words(2 * slots_per_rank);
  const auto window = weft::Window<std::uint64_t>::register_memory(world, words.span());
  const weft::Kernels kernels(world);

  const CountTable table(kernels.window(window), slots_per_rank);
  const size_t blocks =
      std::min<size_t>(1 + key_count / kThreads, weft::most_resident_blocks(count_keys, kThreads));
  weft::launch(count_keys, {.blocks = dim3(blocks), .threads = kThreads}, table, keys.data(), key_count,
               counts.data());
  check(cudaDeviceSynchronize());
  kernels.free();  // throws if a kernel has failed
  window.free();
  return counts.to_host();
}

std::vector<Count> count_alone(const weft::Team& world, size_t key_count) {
  std::map<Key, Count> table;
  for (int rank = 0; rank < world.size(); ++rank) {
    for (const Key key : keys_of(rank, key_count)) {
      ++table[key];
    }
  }
  std::vector<Count> counts;
  for (const Key key : keys_of(world.rank().value, key_count)) {
    counts.push_back(table[key]);
  }
  return counts;
}

}  // namespace

int main(int argc, char** argv) try {
  const int key_count = read_sizes(argc, argv, kHelp, {50000})[0];
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();
  if (count_together(world, key_count) != count_alone(world, key_count)) {
    throw std::runtime_error("the counts differ from those of the CPU");
  }
  std::printf("rank %d counted %d keys: equal to the reference\n", world.rank().value, key_count);
} catch (const std::exception& failure) {
  return report("gpu_hash_table", failure);
}
