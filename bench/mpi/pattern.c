#include "bench/mpi/pattern.h"

#include <string.h>

enum { kShiftPerRank = 37 };

static size_t block_bytes(size_t remaining) {
  return (remaining < kPeriod ? remaining : kPeriod) * sizeof(float);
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
  const size_t ranks = (size_t)(distance % kPeriod + kPeriod);
  return pattern_matches(own, (shift + kShiftPerRank * ranks) % kPeriod, data, count);
}
