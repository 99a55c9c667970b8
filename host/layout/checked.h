#pragma once

#include <algorithm>
#include <cstdint>

#include "host/layout/flat_layout.h"

namespace weft {

// Signed 64-bit arithmetic that remembers an overflow, so that a whole calculation needs one test.
class Checked {
 public:
  bool overflowed() const { return overflowed_; }

  template <class Left, class Right>
  std::int64_t add(Left left, Right right) {
    std::int64_t result = 0;
    overflowed_ |= __builtin_add_overflow(left, right, &result);
    return result;
  }

  template <class Left, class Right>
  std::int64_t subtract(Left left, Right right) {
    std::int64_t result = 0;
    overflowed_ |= __builtin_sub_overflow(left, right, &result);
    return result;
  }

  template <class Left, class Right>
  std::int64_t multiply(Left left, Right right) {
    std::int64_t result = 0;
    overflowed_ |= __builtin_mul_overflow(left, right, &result);
    return result;
  }

  OffsetRange range(std::int64_t begin, std::int64_t end) {
    subtract(end, begin);
    return {begin, end};
  }

  OffsetRange join(OffsetRange one, OffsetRange other) {
    return range(std::min(one.begin, other.begin), std::max(one.end, other.end));
  }

  // What `count` copies of `unit` cover, the first at `offset`. There is at least one.
  OffsetRange spread(OffsetRange unit, std::int64_t offset, std::size_t count, std::int64_t stride) {
    const std::int64_t reach = multiply(count - 1, stride);
    return range(add(add(unit.begin, offset), std::min<std::int64_t>(reach, 0)),
                 add(add(unit.end, offset), std::max<std::int64_t>(reach, 0)));
  }

 private:
  bool overflowed_ = false;
};

}  // namespace weft
