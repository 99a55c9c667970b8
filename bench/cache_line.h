// The least that a message between two cores can cost: a store that the other core polls for.
#pragma once

#include <vector>

#include "bench/exchanges.h"
#include "weft/team.h"

namespace weft::bench {

// Collective over two ranks. Gives "oneline:8", in which both ranks write one cache line in turn, and
// "twolines:8", in which each has its own, as in a pair of queues. Nothing if they share no memory.
std::vector<Exchange> cache_line_exchanges(const Team& pair);

}  // namespace weft::bench
