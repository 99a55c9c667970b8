#pragma once

#include <span>
#include <vector>

#include "coll/schedule/schedule.h"

namespace weft::coll {

// A range of any rank's input or output, or of this rank's scratch.
struct Site {
  int rank = 0;
  Slice slice;

  Site part(std::size_t start, std::size_t length) const { return {rank, slice.part(start, length)}; }
};

// One rank's part in an algorithm on registered buffers. It has no messages, and no rank waits for another:
// what one rank writes, no other reads or writes, even in place. It can be checked unrun.
//
// Steps begin in order. A fold is over before the next step; a copy is over after the next wait, and there is
// one at the end.
class DirectSchedule {
 public:
  struct Step {
    enum class Kind : std::uint8_t { kCopy, kFold, kWait };

    Kind kind;
    Site to;
    Site from;  // or a fold's second place for its result
    std::size_t first_operand = 0;
    int operand_count = 0;
  };

  // A put or a get, unless both are this rank's.
  void copy(const Site& from, const Site& to) {
    if (from.slice.size != 0) {
      steps_.push_back({Step::Kind::kCopy, to, from});
    }
  }
  // Combines two or more operands from left to right, and finishes the result. This process can load them
  // all. Of the operands, `result` may be only one of the first two, and `mirror` any.
  void fold(std::span<const Site> operands, const Site& result, const Site& mirror) {
    steps_.push_back(
        {Step::Kind::kFold, result, mirror, operands_.size(), static_cast<int>(operands.size())});
    operands_.insert(operands_.end(), operands.begin(), operands.end());
  }
  void wait() { steps_.push_back({.kind = Step::Kind::kWait}); }

  Slice scratch(std::size_t size) {
    scratch_bytes_ += size;
    return {Slice::Area::kScratch, scratch_bytes_ - size, size};
  }

  std::span<const Step> steps() const { return steps_; }
  const Site& operand(const Step& fold, int index) const {
    return operands_[fold.first_operand + static_cast<std::size_t>(index)];
  }
  std::size_t scratch_bytes() const { return scratch_bytes_; }

  void clear() {
    steps_.clear();
    operands_.clear();
    scratch_bytes_ = 0;
  }

 private:
  std::vector<Step> steps_;
  std::vector<Site> operands_;
  std::size_t scratch_bytes_ = 0;
};

}  // namespace weft::coll
