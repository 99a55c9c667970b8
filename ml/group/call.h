// What the ML front doors ask of a Communicator. They have checked ranks and sizes.

#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/reduce/combination.h"

namespace weft::ml {

// It is borrowed until the call has ended.
using Memory = std::span<std::byte>;

inline bool overlap(Memory one, Memory other) {
  const auto is_before = [](Memory first, Memory second) {
    return std::less_equal()(first.data() + first.size(), second.data());
  };
  return !one.empty() && !other.empty() && !is_before(one, other) && !is_before(other, one);
}

// Zero for none.
using Timeout = std::chrono::milliseconds;

// By which a rank multiplies its input. It has the type of the elements.
struct Factor {
  std::array<std::byte, 8> value{};
  const void* on_gpu = nullptr;  // takes the place of the value, and is read when the stream gets there
  bool is_float = false;         // although the elements are narrow floats
};

// One rank's part in a collective. The buffers are those of coll/collective.h, and empty where it has none.
// The root of a broadcast on a stream may have an input apart from its output.
struct Call {
  enum class Kind : std::uint8_t {
    kBarrier,
    kBroadcast,
    kAllreduce,
    kReduce,
    kReduceScatter,
    kGather,
    kScatter,
    kAllgather,
    kAlltoall,
  };

  Kind kind = Kind::kBarrier;
  // In the caller's words, such as "all_reduce (sum) of float32[2, 3]". Ranks agree if theirs are equal.
  std::string description;
  Memory input;
  Memory output;
  int root = 0;
  Combination combination;
  std::optional<Factor> factor;
  // The bytes of each rank's block, in a reduce-scatter, all-gather or all-to-all where they may differ.
  std::vector<std::size_t> input_shares;
  std::vector<std::size_t> output_shares;
};

// One end of a message. Both ends have the same size.
struct Transfer {
  static constexpr int kFromAnyRank = -1;

  bool is_send = false;
  int rank = 0;  // of the other end
  int tag = 0;
  Memory data;
};

// Gets the outcome of a call on host memory, and the sender of a message. It holds no lock of Weft's, and may
// make calls and wait for them.
using OnDone = std::function<void(const Status& outcome, int sender)>;

}  // namespace weft::ml
