#include "coll/collective.h"

#include <array>

namespace weft::coll {

std::string_view name_of(Collective::Kind kind) {
  static constexpr std::array<std::string_view, Collective::kKindCount> kNames = {
      "barrier",  "broadcast",  "allreduce", "reduce",    "reduce_scatter", "scan",
      "exscan",   "gather",     "scatter",   "allgather", "alltoall",       "gatherv",
      "scatterv", "allgatherv", "alltoallv", "neighbours"};
  return kNames[static_cast<std::size_t>(kind)];
}

}  // namespace weft::coll
