// Test data that is cheap to write and to check, so that it can change with every operation.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A prime, so that a block which lands at a wrong power-of-two offset is noticed.
enum { kPeriod = 1021 };

// Two periods, so that one whole period starts at every shift below kPeriod.
typedef struct {
  float values[2 * kPeriod];
} Pattern;

// The sum of the patterns of ranks first..last. The values are small integers: sums are exact in any order.
void pattern_sum(Pattern* pattern, int first, int last);

void pattern_write(const Pattern* pattern, size_t shift, float* data, size_t count);
bool pattern_matches(const Pattern* pattern, size_t shift, const float* data, size_t count);
// The same for the pattern of the rank that is `distance` after the one whose pattern is `own`.
bool pattern_of_rank_matches(const Pattern* own, int distance, size_t shift, const float* data, size_t count);
