#include "bench/mpi/pattern.h"

#include <string.h>

enum { kShiftPerRank = 37 };

static size_t block_bytes(size_t remaining) {
  size_t count = remaining < kPeriod ? remaining : kPeriod;
  __asm__("" : "+r"(count));  // GCC would copy a bounded size by a string instruction, which is slow to start
  return count * sizeof(float);
}

void pattern_sum(Pattern* pattern, int first, int last) {
  for (int index = 0; index < 2 * kPeriod; ++index) {
    int sum = 0;
    for (int rank = first; rank <= last; ++rank) {
      sum += 1 + (index + kShiftPerRank * rank) % kPeriod;
    }
    pattern->values[index] = (float)sum;
  }
}

void pattern_write(const Pattern* pattern, size_t shift, float* data, size_t count) {
  for (size_t done = 0; done < count; done += kPeriod) {
    memcpy(data + done, pattern->values + shift, block_bytes(count - done));
  }
}

bool pattern_matches(const Pattern* pattern, size_t shift, const float* data, size_t count) {
  for (size_t done = 0; done < count; done += kPeriod) {
    if (memcmp(data + done, pattern->values + shift, block_bytes(count - done)) != 0) {
      return false;
    }
  }
  return true;
}

bool pattern_of_rank_matches(const Pattern* own, int distance, size_t shift, const float* data,
                             size_t count) {
  const int further = kShiftPerRank * (distance % kPeriod + kPeriod);
  return pattern_matches(own, (shift + (size_t)further) % kPeriod, data, count);
}
