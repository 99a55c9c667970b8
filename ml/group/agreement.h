// Finds ranks that disagree on a call.

#pragma once

#include <deque>

#include "coll/team.h"
#include "ml/group/watchdog.h"

namespace weft::ml {

// Collective, and a barrier. Gives all ranks a disagreement, or none of them; the team is then as it was.
Result<std::optional<std::string>> find_disagreement(coll::Team& team, const Call& call);

// For calls on streams, which wait for nobody: each rank compares its calls with those of the rank before it,
// whenever it has both. A difference fails the group.
class StreamAudit final : private Handler {
 public:
  StreamAudit(coll::Team& team, Watchdog& watchdog);
  StreamAudit(const StreamAudit&) = delete;
  StreamAudit& operator=(const StreamAudit&) = delete;

  void add(const Call& call);

 private:
  struct Entry {
    std::uint64_t hash;
    std::string description;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane_.decline(source, offer); }
  void compare();

  Lane& lane_;
  Watchdog& watchdog_;
  Peer before_;
  Peer after_;
  std::deque<Entry> mine_;
  std::deque<Entry> theirs_;
};

}  // namespace weft::ml
