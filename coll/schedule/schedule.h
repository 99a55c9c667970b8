#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace weft::coll {

// A range of one of a call's buffers.
struct Slice {
  enum class Area : std::uint8_t { kInput, kOutput, kScratch, kInputBlock, kOutputBlock };

  Area area = Area::kScratch;
  std::size_t offset = 0;
  std::size_t size = 0;
  std::uint32_t block = 0;  // a message takes all of a block, and only a copy a part

  bool operator==(const Slice&) const = default;

  Slice part(std::size_t start, std::size_t length) const { return {area, offset + start, length, block}; }
  // As much of that part as there is.
  Slice clipped(std::size_t start, std::size_t length) const {
    start = std::min(start, size);
    return part(start, std::min(length, size - start));
  }
  // What it has in common with another of its area. If that is nothing, it still lies within the other.
  Slice within(const Slice& other) const {
    const std::size_t begin = std::clamp(offset, other.offset, other.offset + other.size);
    const std::size_t end = std::clamp(offset + size, begin, other.offset + other.size);
    return {area, begin, end - begin, block};
  }
};

struct Step {
  enum class Kind : std::uint8_t { kSend, kReceive, kCopy, kReduce, kWait };

  Kind kind;
  int rank = 0;
  Slice target;
  Slice left;
  Slice right;
};

// One rank's part in an algorithm. It knows no transport, memory kind or call style, so it can be checked
// unrun.
//
// Steps begin in order. A copy or a reduction is over before the next step; sends and receives are over after
// the next wait, and there is one at the end. Messages between two ranks keep their order. The input may be
// the output's own memory.
class Schedule {
 public:
  void send(int rank, Slice data) {
    steps_.push_back({.kind = Step::Kind::kSend, .rank = rank, .left = data});
  }
  void receive(int rank, Slice data) {
    steps_.push_back({.kind = Step::Kind::kReceive, .rank = rank, .target = data});
  }
  void copy(Slice from, Slice to) {
    if (from != to && from.size != 0) {
      steps_.push_back({.kind = Step::Kind::kCopy, .target = to.part(0, from.size), .left = from});
    }
  }
  void reduce(Slice left, Slice right, Slice result) {
    steps_.push_back({.kind = Step::Kind::kReduce, .target = result, .left = left, .right = right});
  }
  void wait() { steps_.push_back({.kind = Step::Kind::kWait}); }
  // Bounds the messages that are pending. All ranks count their rounds alike.
  void wait_now_and_then(int round) {
    constexpr int kMostPendingRounds = 32;
    if (round % kMostPendingRounds == 0) {
      wait();
    }
  }

  Slice scratch(std::size_t size) {
    scratch_bytes_ += size;
    return {Slice::Area::kScratch, scratch_bytes_ - size, size};
  }

  std::span<const Step> steps() const { return steps_; }
  std::size_t scratch_bytes() const { return scratch_bytes_; }

  void clear() {
    steps_.clear();
    scratch_bytes_ = 0;
  }

 private:
  std::vector<Step> steps_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace weft::coll
