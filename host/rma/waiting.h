#pragma once

#include <string>

#include "host/base/function_ref.h"
#include "host/engine/lane.h"

namespace weft::rma {

// Such as "a lock", and the peer that must act, if that is known.
struct Subject {
  Subject(const char* text) : what(text) {}
  Subject(std::string_view text, std::optional<Peer> from) : what(text), peer(from) {}

  std::string_view what;
  std::optional<Peer> peer;
};

// Lane::wait_until for a condition that is no request. `done` stays true once it has been.
inline Status await(Lane& lane, const Subject& subject, FunctionRef<bool()> done,
                    FunctionRef<Status()> obstacle) {
  struct Condition final : Awaited {
    Condition(const Lane& lane, const Subject& subject, FunctionRef<bool()> is_done,
              FunctionRef<Status()> find_obstacle)
        : lane_(lane), subject_(subject), done_(is_done), obstacle_(find_obstacle) {}

    std::string describe() const override {
      return concat(subject_.what, subject_.peer ? " of " + lane_.peers().name(*subject_.peer) : "");
    }
    void list_awaited(std::vector<Peer>& peers) const override {
      if (subject_.peer) {
        peers.push_back(*subject_.peer);
      }
    }
    Status obstacle() override { return obstacle_(); }
    bool may_be_over() const override { return done_(); }

    const Lane& lane_;
    const Subject& subject_;
    FunctionRef<bool()> done_;
    FunctionRef<Status()> obstacle_;
  };
  Condition condition(lane, subject, done, obstacle);
  return lane.wait_until(condition, done);
}

// For what cannot fail to end: an operation is answered by any peer that lives, and fails with one that is
// lost.
inline void await(Lane& lane, const Subject& subject, FunctionRef<bool()> done) {
  std::ignore = await(lane, subject, done, [] { return Status(); });
}

}  // namespace weft::rma
