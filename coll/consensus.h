// Lets the living members of a team agree, whoever dies meanwhile. It relies on a lost peer being gone for
// good.
//
// Each member sends its vote to the first that it does not know to be gone, the chair, and from then on heeds
// no earlier one. The chair waits for all that live, and sends them the decision. If it dies half-way, some
// have decided and no longer vote. So a later chair asks all, and adopts the decision of the latest chair
// that it hears of.

#pragma once

#include <deque>
#include <map>
#include <set>

#include "host/engine/lane.h"
#include "host/peers/group.h"

namespace weft::coll {

// A member's vote, or the decision that combines those of all.
struct Ballot {
  std::array<std::int32_t, 2> flags{-1, -1};  // combined by AND
  std::set<int> dead;                         // ranks, combined by union
  std::set<int> acknowledged;                 // by intersection
};

class Consensus final : private Handler {
 public:
  // One member's part in one agreement.
  class Round : public Request, private Task {
   public:
    // It starts at once. All members give the same key, which is like no other agreement's.
    Round(Consensus& consensus, std::shared_ptr<const Group> group, std::uint64_t key, Ballot vote);

    // Once it has succeeded.
    const Ballot& decision() const { return ballot_; }
    std::string describe() const override;
    void list_awaited(std::vector<Peer>& peers) const override;

   private:
    bool advance() override;
    bool is_gone(int rank) const;
    bool follow_chair();
    bool act_as_chair();
    Ballot form_decision() const;
    void decide(Ballot decision, int chair);

    Consensus& consensus_;
    std::shared_ptr<const Group> group_;
    std::uint64_t key_;
    Ballot ballot_;
    int rank_;
    int chair_ = -1;
    int next_to_hear_ = 0;  // as the chair
    std::set<int> asked_;
  };

  explicit Consensus(Lane& lane) : lane_(lane) { lane.set_handler(kConsensusHandler, *this); }
  Consensus(const Consensus&) = delete;
  Consensus& operator=(const Consensus&) = delete;

  // For a process that is finalizing: nobody is to wait for its vote.
  void close();

 private:
  enum class Kind : std::uint32_t { kVote, kQuestion, kDecision, kAbsence };

  struct Note {
    Kind kind = Kind::kVote;
    std::int32_t chair = 0;  // of a decision
    Ballot ballot;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane_.decline(source, offer); }
  void send(Peer peer, std::uint64_t key, const Note& note);

  Lane& lane_;
  std::map<std::uint64_t, std::map<Peer, Note>> heard_;  // by key, until it is decided
  std::map<std::uint64_t, Note> decided_;                // the latest, for members that are behind
  std::deque<std::uint64_t> decision_order_;
  bool is_closed_ = false;
};

}  // namespace weft::coll
