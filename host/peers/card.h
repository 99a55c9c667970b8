#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "host/base/status.h"
#include "host/peers/peer.h"

namespace weft {

// All that another process needs in order to reach this one.
struct Card {
  ProcessId process{};
  NodeKey node{};
  std::uint64_t locale = 0;  // equal in processes that can share memory, whichever job they are in
  std::string agreed_settings;
  std::string near_address;
  std::string far_address;

  std::string encode() const;
  // Refuses a card of another wire version.
  static Result<Card> decode(std::string_view encoded);
};

}  // namespace weft
