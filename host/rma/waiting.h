#pragma once

#include <string>

#include "host/base/function_ref.h"
#include "host/engine/lane.h"

namespace weft::rma {

// Lane::wait_until for a condition that is no request. `done` stays true once it has been.
inline Status await(Lane& lane, std::string_view what, FunctionRef<bool()> done,
                    FunctionRef<Status()> obstacle) {
  struct Condition final : Awaited {
    Condition(std::string_view text, FunctionRef<bool()> is_done, FunctionRef<Status()> find_obstacle)
        : what_(text), done_(is_done), obstacle_(find_obstacle) {}

    std::string describe() const override { return std::string(what_); }
    Status obstacle() override { return obstacle_(); }
    bool may_be_over() const override { return done_(); }

    std::string_view what_;
    FunctionRef<bool()> done_;
    FunctionRef<Status()> obstacle_;
  };
  Condition condition(what, done, obstacle);
  return lane.wait_until(condition, done);
}

// For what cannot fail to end: an operation is answered by any peer that lives, and fails with one that is
// lost.
inline void await(Lane& lane, std::string_view what, FunctionRef<bool()> done) {
  std::ignore = await(lane, what, done, [] { return Status(); });
}

}  // namespace weft::rma
