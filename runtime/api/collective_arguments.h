#pragma once

#include "runtime/api/call.h"
#include "weft/collective.h"

namespace weft::detail {

// It keeps the windows from being dropped, but not from being freed.
struct HeldRegistration : coll::Registration {
  std::shared_ptr<WindowState> input_window;
  std::shared_ptr<WindowState> output_window;
};

// A collective in the engine's terms, with what that points to.
struct CheckedCollective {
  coll::Collective call;
  std::unique_ptr<coll::Blocks> blocks;
  std::unique_ptr<UserOperator> user_operator;
  std::unique_ptr<HeldRegistration> registration;
};

struct CollectiveAccess {
  class Checker;
  // A stream's scheduler finds the buffers' spaces itself.
  enum class Spaces : std::uint8_t { kFind, kLeaveOpen };

  static CheckedCollective check(const Call& call, const Team& team, const Collective& collective,
                                 Spaces spaces = Spaces::kFind) {
    return check(call, TeamAccess::state(team)->team(), collective, spaces);
  }
  // The team may be an image's.
  static CheckedCollective check(const Call& call, const coll::Team& team, const Collective& collective,
                                 Spaces spaces = Spaces::kFind);
  static PersistentCollective make(PersistentState state);
};

}  // namespace weft::detail
