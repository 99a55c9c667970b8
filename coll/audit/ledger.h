#pragma once

#include <memory>
#include <vector>

#include "coll/node/signature.h"
#include "host/base/intrusive_list.h"
#include "host/messaging/channel.h"

namespace weft::coll {

class Audit;

// A team's latest collective calls, and what has made it fail as a whole. audit.h tells how ranks compare
// theirs.
class Ledger : private ListNode {
 public:
  enum class Style : std::uint8_t { kBlocking, kNonBlocking, kPersistent, kSplit, kNone };

  // A series of equal calls.
  struct Entry {
    Signature call;
    std::uint64_t first = 0;    // the number of the first
    std::uint64_t history = 0;  // a hash of this entry and all earlier ones
    Style style = Style::kNone;
    std::array<std::uint8_t, 7> padding{};
  };
  static constexpr std::size_t kMostEntries = 32;

  Ledger(Audit& audit, std::shared_ptr<const Group> group, int rank, ContextId context);

  // The same in all members. Disjoint teams may share a context, but not a key.
  std::uint64_t key() const { return key_; }
  // Ranks that agree on all calls so far have the same.
  std::uint64_t history() const { return latest_.history; }
  const Status& failure() const { return failure_; }

  // Notes a call. False if the team has failed.
  bool enter(const Collective& call, Style style) {
    if (checks_) {
      // Of most calls between two groups, the ranks share only the kind.
      const bool is_alike = call.border == 0 || call.kind == Collective::Kind::kAllreduce;
      note(is_alike ? Signature::of(call) : Signature{.kind = call.kind}, style);
    }
    return failure_.ok();
  }
  // False also once the team has failed.
  bool checks() const { return checks_; }
  [[gnu::always_inline]] void note(const Signature& call, Style style) {
    if (call != latest_.call || style != latest_.style || !linked()) [[unlikely]] {
      note_slowly(call, style);
    }
    ++count_;
  }
  // The failure, for a call that returns it to the program.
  const Status& report_failure();

  // For a wait among these ranks. If they run only a stage of the team's call, it describes the whole call.
  std::optional<std::string> describe_whole_call(const Group& ranks) const;

  // One more context of the program's messages, which a revocation is to end too.
  void add_context(ContextId context) { contexts_.push_back(context); }
  // For the members' agreements, which go on after a failure.
  std::uint64_t next_agreement() { return hash_combine(key_, ++agreements_); }

 private:
  friend class Audit;
  friend class IntrusiveList<Ledger>;

  void note_slowly(const Signature& call, Style style);
  // Oldest first.
  std::vector<Entry> entries() const;

  Entry latest_;
  std::uint64_t count_ = 0;
  bool checks_;
  Status failure_;

  Audit& audit_;
  std::shared_ptr<const Group> group_;
  int rank_;
  std::uint64_t key_;
  std::vector<ContextId> contexts_;
  std::vector<Entry> ring_;
  std::uint64_t entries_made_ = 0;
  std::uint64_t count_at_last_look_ = 0;
  std::uint64_t agreements_ = 0;
  bool may_differ_unseen_ = false;  // a call may have ended without hearing of the others'
  bool is_reported_ = false;        // some member's program has been told of the failure
};

// Such as "non-blocking allreduce (sum) of 8 float".
std::string describe(const Ledger::Entry& entry);

}  // namespace weft::coll
