#pragma once

#include <string_view>

#include "coll/collective.h"
#include "coll/schedule/schedule.h"

namespace weft::coll {

// All that an algorithm may depend on.
struct Shape {
  int rank = 0;
  int size = 1;
  int root = 0;
  std::size_t size_bytes = 0;  // of one rank's contribution
  std::size_t element_bytes = 1;
  std::size_t segment_bytes = kMiB;  // the most that is reduced in one step, which bounds the scratch
};

void dissemination_barrier(Schedule& schedule, const Shape& shape);
void binomial_broadcast(Schedule& schedule, const Shape& shape);
void binomial_reduce(Schedule& schedule, const Shape& shape);
void recursive_doubling_allreduce(Schedule& schedule, const Shape& shape);
void ring_allreduce(Schedule& schedule, const Shape& shape);
void flat_gather(Schedule& schedule, const Shape& shape);
void ring_allgather(Schedule& schedule, const Shape& shape);

struct Algorithm {
  std::string_view name;
  void (*write)(Schedule& schedule, const Shape& shape);
};

// Uses only what all ranks know.
Algorithm choose_algorithm(Collective::Kind kind, const Shape& shape);

}  // namespace weft::coll
