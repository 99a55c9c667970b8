// Checks the schedules of all ranks without running them. Each element records which inputs went into it, in
// which order and grouping. A message moves only when both its ends have been posted, so a schedule that
// relies on buffering is stuck, and no step may touch the memory of a pending message.

#pragma once

#include "coll/schedule/algorithms.h"
#include "tests/coll/problem.h"

namespace weft::coll {

struct Setting {
  // With an element of one byte.
  Shape shape_of(const Problem& problem, int rank, Blocks& blocks) const;

  const Placement& placement;
  std::size_t segment_bytes;
  bool commutes = true;
};

struct Cost {
  std::size_t hops = 0;   // the longest chain of messages
  std::size_t bytes = 0;  // the most that one rank sends, or receives
  std::size_t scratch_bytes = 0;
  // The most that the ranks of one node send to other nodes.
  std::size_t network_messages = 0;
  std::size_t network_bytes = 0;
  // The most ranks of one node that send to other nodes, or receive from them.
  std::size_t network_ranks = 0;
};

// Fails with the first fault.
Result<Cost> check_schedules(const Algorithm& algorithm, const Problem& problem, const Setting& setting);

}  // namespace weft::coll
