// Finds ranks that disagree on a team's collectives, with no message while the calls go on.
//
// A schedule's context includes its ledger's history, so the messages of calls that differ never match, and
// their ranks wait. When a team has been quiet for a moment, for that reason or any other, a rank sends its
// ledger to the members before and after it. If any ranks differ then two such neighbours do, and they fail
// the team for all.

#pragma once

#include <deque>
#include <unordered_map>

#include "coll/audit/ledger.h"
#include "host/base/deadline.h"
#include "host/messaging/messenger.h"

namespace weft::coll {

// It outlives the teams.
class Audit final : private Handler, private Ticker {
 public:
  Audit(Messenger& messenger, const Settings& settings);
  Audit(const Audit&) = delete;
  Audit& operator=(const Audit&) = delete;

  Lane& lane() const { return messenger_.lane(); }
  bool checks() const { return checks_; }

  // For a team that is made, and one that is destroyed.
  std::shared_ptr<Ledger> open(std::shared_ptr<const Group> group, int rank, ContextId context);
  void retire(const std::shared_ptr<Ledger>& ledger);

  // For a disagreement that has been found by other means.
  void condemn(Ledger& ledger, const Status& cause);
  // In this process alone. The team may be one that it has yet to make.
  void revoke(std::uint64_t key, const Status& cause);

  // Before the goodbye: shares all that is left, and nothing afterwards.
  void close();
  // A disagreement that no member's program has been told of.
  Status find_unreported() const;

 private:
  friend class Ledger;
  struct Header;

  void note_activity(Ledger& ledger) { active_.push_back(ledger); }
  void note_reported(Ledger& ledger);

  void tick() override;
  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane().decline(source, offer); }

  void share(Ledger& ledger);
  void compare(Ledger& ledger, Peer other, std::uint64_t their_count,
               const std::vector<Ledger::Entry>& theirs);
  void fail(Ledger& ledger, const Status& cause);
  void spread_failure(const Ledger& ledger);

  Messenger& messenger_;
  bool checks_;
  bool is_closed_ = false;
  std::unordered_map<std::uint64_t, Ledger*> ledgers_;        // by key
  std::unordered_map<std::uint64_t, Status> early_failures_;  // of teams that this process does not have
  IntrusiveList<Ledger> active_;                              // with calls that have not been shared
  std::deque<std::shared_ptr<Ledger>> retired_;               // kept a while for the neighbours' last
  Status unreported_;                                         // of one that is no longer kept
  std::deque<std::pair<std::uint64_t, Status>> revocations_;  // the latest, with their keys
  std::deque<std::pair<std::uint64_t, ContextId>> freed_contexts_;  // likewise
  Time next_look_;
};

}  // namespace weft::coll
