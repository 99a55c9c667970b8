#pragma once

#include <string>
#include <vector>

#include "host/base/status.h"
#include "host/engine/completion.h"
#include "host/peers/peer.h"

namespace weft {

// What a wait is for. Only a wait that has lasted a while asks it anything.
class Awaited {
 public:
  virtual ~Awaited() = default;

  // Such as "receive from rank 3 with tag 7".
  virtual std::string describe() const = 0;
  // Adds the peers without each of which the wait cannot end, as far as it knows them.
  virtual void list_awaited(std::vector<Peer>& /*peers*/) const {}
  // Why waiting can no longer succeed, or success while it can.
  virtual Status obstacle() { return {}; }
  // Asked by other threads while the waiting one sleeps. True wakes it.
  virtual bool may_be_over() const { return true; }
};

// An operation that can be waited for.
//
// A peer's death fails the requests that depend on it. A peer that finalizes is only an obstacle, since a
// program may still cancel a receive from it: the request fails when someone blocks on it.
class Request : public Completion, public Awaited {
 public:
  bool may_be_over() const override { return done(); }
  // Completes a request that has an obstacle.
  virtual void abandon(Status reason) { complete(std::move(reason)); }
};

}  // namespace weft
