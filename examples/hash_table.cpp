// A table of counts that is spread over all ranks, and that every rank fills with no help from the owners.

#include <weft/weft.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <random>
#include <stdexcept>
#include <vector>

#include "command_line.h"

namespace {

constexpr const char* kHelp = R"(usage: hash_table

Counts keys in a table that is spread over all ranks, by one-sided atomics, and checks the counts.

example: mpiexec -n 4 hash_table
)";

using Key = std::uint64_t;
using Count = std::uint64_t;

// Open addressing with linear probing. A slot is two words: a key, or 0 while it is free, and its count.
class CountTable {
 public:
  // Collective.
  CountTable(const weft::Team& team, std::size_t slots_per_rank)
      : words_(weft::Window<std::uint64_t>::allocate(team, 2 * slots_per_rank)),
        slots_per_rank_(slots_per_rank),
        slot_count_(slots_per_rank * static_cast<std::size_t>(team.size())) {}

  // Of all ranks that race for a free slot, compare-and-swap lets one have it. The key is not 0.
  void add(Key key, Count count) {
    for (std::size_t probe = 0; probe < slot_count_; ++probe) {
      const weft::Target slot = slot_of(key, probe);
      if (const Key holder = words_.compare_and_swap(slot, kFree, key); holder == kFree || holder == key) {
        words_.accumulate({slot.rank, slot.offset + 1}, std::array{count}, weft::Op::kSum);
        return;
      }
    }
    throw std::length_error("the table is full");
  }

  // Collective: everything that was added can be found afterwards.
  void settle() { words_.collective_fence(); }

  // A plain get is enough while nobody adds.
  Count find(Key key) const {
    for (std::size_t probe = 0; probe < slot_count_; ++probe) {
      std::array<std::uint64_t, 2> slot{};
      words_.get(slot_of(key, probe), slot);
      if (slot[0] == key || slot[0] == kFree) {
        return slot[1];
      }
    }
    return 0;
  }

  // Collective.
  void free() { words_.free(); }

 private:
  static constexpr Key kFree = 0;

  weft::Target slot_of(Key key, std::size_t probe) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    const std::size_t slot = ((key * kGoldenRatio >> 32) + probe) % slot_count_;
    return {weft::Rank{static_cast<int>(slot / slots_per_rank_)}, 2 * (slot % slots_per_rank_)};
  }

  weft::Window<std::uint64_t> words_;
  std::size_t slots_per_rank_;
  std::size_t slot_count_;
};

constexpr std::size_t kKeysPerRank = 1000;
constexpr Key kLargestKey = 1500;

// Ranks draw from one small range, so they meet on most keys.
std::vector<Key> keys_of(int rank) {
  std::mt19937_64 random(static_cast<std::uint64_t>(rank));
  std::vector<Key> keys(kKeysPerRank);
  for (Key& key : keys) {
    key = 1 + random() % kLargestKey;
  }
  return keys;
}

// Compares this rank's share of all possible keys with what one process would have counted.
int count_mistakes(const CountTable& table, const weft::Team& team) {
  std::map<Key, Count> expected;
  for (int rank = 0; rank < team.size(); ++rank) {
    for (const Key key : keys_of(rank)) {
      ++expected[key];
    }
  }
  int mistakes = 0;
  for (Key key = 1 + team.rank().value; key <= kLargestKey; key += team.size()) {
    mistakes += table.find(key) == expected[key] ? 0 : 1;
  }
  return mistakes;
}

}  // namespace

int main(int argc, char** argv) {
  help_if_asked(argc, argv, kHelp);
  weft::Runtime runtime;
  const weft::Team& world = runtime.world();

  CountTable table(world, 1 + 2 * kLargestKey / static_cast<std::size_t>(world.size()));
  for (const Key key : keys_of(world.rank().value)) {
    table.add(key, 1);
  }
  table.settle();
  const int mistakes = count_mistakes(table, world);
  table.free();

  std::printf("rank %d added %zu keys, and found %d wrong counts\n", world.rank().value, kKeysPerRank,
              mistakes);
  return mistakes == 0 ? 0 : 1;
}
