#pragma once

#include <list>

#include "coll/team.h"
#include "ml/group/helpers.h"
#include "ml/group/pending.h"
#include "ml/group/watchdog.h"

namespace weft::ml {

// A group's messages in host memory. They advance side by side, and beside its collectives.
class HostTransfers final : private Task {
 public:
  HostTransfers(coll::Team& team, Watchdog& watchdog, Helpers& helpers);

  Result<std::shared_ptr<Pending>> start(const Transfer& transfer, OnDone on_done);

  // ---- The caller holds the lane's lock.

  bool has_sends() const;
  // Gives up the receives, and waits for the sends.
  void close();

 private:
  struct Flight;

  void attend(Flight& flight, Timeout timeout);
  bool advance() override;
  std::string describe(const Transfer& transfer) const;
  // Gives what calls its callback.
  std::function<void()> land(Flight& flight);

  coll::Team& team_;
  Messenger& messenger_;
  Watchdog& watchdog_;
  Helpers& helpers_;
  std::list<std::shared_ptr<Flight>> flights_;
};

}  // namespace weft::ml
