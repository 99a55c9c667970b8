#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "host/observe/observer.h"
#include "host/observe/timeline.h"

namespace weft {

struct Tally {
  std::uint64_t operations = 0;
  std::uint64_t bytes = 0;
};

// What an observer that is on has seen.
class Recorder {
 public:
  using Tallies = std::array<Tally, kProtocolCount>;

  void note(Peer peer, Protocol protocol, std::size_t size_bytes);
  // By the peer's slot. Slots past the end have counted nothing.
  const std::vector<Tallies>& tallies() const { return tallies_; }
  Timeline& timeline() { return timeline_; }

 private:
  std::vector<Tallies> tallies_;
  Timeline timeline_;
};

// Such as "tagged eager".
const char* name_of(Protocol protocol);

}  // namespace weft
