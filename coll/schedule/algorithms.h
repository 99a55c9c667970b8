#pragma once

#include <span>
#include <string_view>

#include "coll/schedule/shape.h"

namespace weft::coll {

// A way to run one kind of collective.
struct Algorithm {
  // What it needs of a call.
  enum Needs : unsigned {
    kNothing = 0,
    kCommuting = 1,
    kNodes = 2,                  // several, and several ranks on one of them
    kSmallWhole = 4,             // all ranks' blocks together fit half of the scratch
    kSmallNode = 8,              // so do the inputs of any node's ranks
    kRankOrder = 16,             // each node's ranks are consecutive
    kCommutingOrRankOrder = 32,  // either of these
  };

  static constexpr std::string_view kPathPrefix = "messages, ";

  // Such as "ring".
  std::string_view name() const { return path.substr(kPathPrefix.size()); }
  bool fits(const Shape& shape) const;

  Collective::Kind kind;
  std::string_view path;  // such as "messages, ring"
  void (*write)(Schedule& schedule, const Shape& shape);
  unsigned needs = kNothing;
};

// Those of a kind, within one group.
std::span<const Algorithm> algorithms_for(Collective::Kind kind);
// Null if there is none.
const Algorithm* find_algorithm(Collective::Kind kind, std::string_view name);
// The built-in choice.
const Algorithm& default_algorithm(const Shape& shape);

// ---- The tables, each sorted by kind

std::span<const Algorithm> broadcast_algorithms();  // and the barrier's
std::span<const Algorithm> reduction_algorithms();
std::span<const Algorithm> scan_algorithms();
std::span<const Algorithm> gather_algorithms();  // and the scatters' and all-gathers'
std::span<const Algorithm> exchange_algorithms();
const Algorithm& long_allgatherv_among_clients();
// It takes any kind but a scan or an exchange with neighbours.
const Algorithm& algorithm_between_groups();

}  // namespace weft::coll
