#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace weft::gpusim::test {

struct WarpResults {
  int from_lane_5;
  int from_below;  // 3 lanes, within groups of 8
  int from_above;  // the same
  int butterfly_sum;
  unsigned odd_values;
  unsigned same_remainder;  // of the value divided by 3
  int largest;
  int even_lane_sum;  // computed by the even lanes only, after a divergent loop

  bool operator==(const WarpResults&) const = default;
};

struct BlockResults {
  int sum;
  int count_of_odd;
  int any_is_zero;
  int all_are_positive;
};

struct Totals {
  unsigned long long sum;
  int least;
  unsigned wrapped;  // counts modulo 10
  int bits;
  float float_sum;
  int lock;
  int locked_count;
};

struct Table {
  char tag;
  const int* rows[5];
  short weights[5];
};

struct alignas(8) Packet {
  unsigned data;
  unsigned flag;
};

__global__ void use_warp(const int* values, WarpResults* results);
__global__ void use_block(const int* values, BlockResults* results);
__global__ void use_atomics(const int* values, Totals* totals);
__global__ void number_threads(int* numbers);
__global__ void weigh_rows(const __grid_constant__ Table table, int rows, int* sums);

// Threads take turns from the last of the grid to the first; each notes its number in `order`.
__global__ void count_down(unsigned* turn, int* order);

// Waits until `flag` is not zero, then copies one word.
__global__ void copy_when_set(const unsigned* flag, const unsigned* from, unsigned* to);
__global__ void set_flag(unsigned* flag, unsigned value);

// One block. For each round it sends its values as packets and adds the partner's.
__global__ void exchange(unsigned* values, Packet* inbox, Packet* partner_inbox, unsigned rounds);

// Scales a constant table into a device variable, and returns the variable's address.
const int* fill_device_variable(int factor);

}  // namespace weft::gpusim::test
