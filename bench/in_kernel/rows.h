// What is timed, and the libraries that are compared on it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace weft::bench {

struct Row {
  enum class Kind {
    kLatency,    // one thread of each side: 8 bytes with a signal, back and forth
    kBandwidth,  // each block of side 0 puts its share of a buffer
    kRate,       // each thread of side 0 puts single values of 8 bytes
  };

  Kind kind;
  std::size_t words;  // of 8 bytes, in one repeat
};

// The two sides that communicate: two ranks with a GPU each, or two halves of one process's GPU.
struct Pair {
  int rank = 0;
  int ranks = 1;
  unsigned blocks = 0;  // of each side
  unsigned threads = 0;
  std::size_t most_words = 0;

  // How many of the sides are in this process. The first of them is the side `rank`.
  int local_sides() const { return ranks == 1 ? 2 : 1; }
};

struct Identity {
  enum class Library { kBare, kWeft, kNvshmem };

  Library library;
  bool is_direct;  // loads and stores reach the other side
};

// All ranks make the same calls.
class Contender {
 public:
  virtual ~Contender() = default;

  virtual Identity identity() const = 0;
  // Gives the seconds that it took by side 0's GPU, and throws if a word arrived wrong.
  virtual double run(const Row& row, unsigned repeats) = 0;
  virtual void finish() = 0;
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

// Plain stores, if one GPU reaches the other's memory.
void add_bare(Contenders& contenders, const Pair& pair);
// Both paths within a process. Two ranks have the one that the machine and WEFT_GPU_DIRECT give them.
void add_weft(Contenders& contenders, const Pair& pair);
// Only for two ranks.
void add_nvshmem(Contenders& contenders, const Pair& pair);

}  // namespace weft::bench
