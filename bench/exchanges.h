// The command line, the timing and the output that the latency programs share.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft::bench {

// A ping-pong between two ranks.
struct Exchange {
  std::string row;  // such as "am:8"
  // Both ranks call it with the same number. It throws if a message is wrong.
  std::function<void(int round_trips)> run;
  int weight = 1;  // a batch has this many times fewer round trips, but at least one
};

struct Timing {
  int batches = 100;
  int round_trips = 500;  // in each batch
};

// Reads "[--batches B] [--round-trips R]", or throws std::invalid_argument.
Timing parse_timing(int argc, char** argv);

// Both ranks call it. The exchanges take turns, batch by batch, so that they meet the same noise. Rank 0
// prints each one's time for one way, as the median over the batches.
void time_exchanges(const std::string& library, int rank, const Timing& timing,
                    const std::vector<Exchange>& exchanges);

}  // namespace weft::bench
