#include "coll/collective.h"

#include <array>

namespace weft::coll {

std::string_view name_of(Collective::Kind kind) {
  static constexpr std::array<std::string_view, 6> kNames = {"barrier", "broadcast", "allreduce",
                                                             "reduce",  "gather",    "allgather"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace weft::coll
