#pragma once

#include "runtime/api/call.h"
#include "weft/collective.h"

namespace weft::detail {

// A collective in the engine's terms, with what that points to.
struct CheckedCollective {
  coll::Collective call;
  std::unique_ptr<coll::Blocks> blocks;
  std::unique_ptr<UserOperator> user_operator;
};

struct CollectiveAccess {
  class Checker;
  // A stream's scheduler finds the buffers' spaces itself.
  enum class Spaces : std::uint8_t { kFind, kLeaveOpen };

  static CheckedCollective check(const Call& call, const Team& team, const Collective& collective,
                                 Spaces spaces = Spaces::kFind);
  static PersistentCollective make(std::shared_ptr<PersistentState> state) {
    return PersistentCollective(std::move(state));
  }
};

}  // namespace weft::detail
