// What --bind-to and --map-by ask for.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "host/base/status.h"

namespace weft::launcher {

enum class Unit : std::uint8_t { kThread, kCore, kNumaNode, kPackage, kNode };

struct Placement {
  bool binds = true;
  std::optional<Unit> bound_to;  // instead of the rank's whole share
  int units_per_rank = 1;        // of cores or threads

  std::optional<int> ranks_per_unit;
  Unit filled_unit = Unit::kNode;
  bool takes_hosts_in_turn = false;
  bool oversubscribes = false;
};

Status parse_binding(std::string_view value, Placement& placement);
Status parse_mapping(std::string_view value, Placement& placement);

}  // namespace weft::launcher
