#include "coll/consensus.h"

#include <algorithm>

namespace weft::coll {
namespace {

constexpr std::size_t kMostKeptDecisions = 4096;

// The payload has a bit for each dead rank, and then as many bytes for the acknowledged.
struct NoteHeader {
  std::uint64_t key = 0;
  std::uint32_t kind = 0;
  std::int32_t chair = 0;
  std::array<std::int32_t, 2> flags{};
};

std::string bitmap_of(const std::set<int>& ranks, std::size_t size_bytes) {
  std::string bits(size_bytes, '\0');
  for (const int rank : ranks) {
    bits[rank / 8] = static_cast<char>(bits[rank / 8] | 1 << rank % 8);
  }
  return bits;
}

std::set<int> ranks_in(Bytes bits) {
  std::set<int> ranks;
  for (int rank = 0; rank < 8 * std::ssize(bits); ++rank) {
    if ((std::to_integer<int>(bits[rank / 8]) >> rank % 8 & 1) != 0) {
      ranks.insert(rank);
    }
  }
  return ranks;
}

void combine(Ballot& sum, const Ballot& vote) {
  sum.flags = {sum.flags[0] & vote.flags[0], sum.flags[1] & vote.flags[1]};
  sum.dead.insert(vote.dead.begin(), vote.dead.end());
  std::erase_if(sum.acknowledged, [&](int rank) { return !vote.acknowledged.contains(rank); });
}

}  // namespace

// ---- Messages

// The acknowledged are among the dead.
void Consensus::send(Peer peer, std::uint64_t key, const Note& note) {
  const NoteHeader header{key, static_cast<std::uint32_t>(note.kind), note.chair, note.ballot.flags};
  const std::size_t size_bytes =
      note.ballot.dead.empty() ? 0 : static_cast<std::size_t>(*note.ballot.dead.rbegin()) / 8 + 1;
  const std::string payload =
      bitmap_of(note.ballot.dead, size_bytes) + bitmap_of(note.ballot.acknowledged, size_bytes);
  lane_.post(peer, {kConsensusHandler, bytes_of(header), bytes_of_text(payload)});
}

void Consensus::on_message(Peer source, const Message& message) {
  const auto header = read_as<NoteHeader>(message.header);
  const auto kind = static_cast<Kind>(header.kind);
  const bool wants_answer = kind == Kind::kVote || kind == Kind::kQuestion;
  if (const auto decided = decided_.find(header.key); decided != decided_.end() || is_closed_) {
    if (wants_answer) {
      send(source, header.key, decided != decided_.end() ? decided->second : Note{Kind::kAbsence});
    }
    return;
  }
  const std::size_t half = message.payload.size() / 2;
  Note note{kind,
            header.chair,
            {header.flags, ranks_in(message.payload.first(half)), ranks_in(message.payload.subspan(half))}};
  heard_[header.key][source] = std::move(note);
}

void Consensus::close() {
  is_closed_ = true;
  for (const auto& [key, notes] : std::exchange(heard_, {})) {
    for (const auto& [peer, note] : notes) {
      send(peer, key, {Kind::kAbsence});
    }
  }
}

// ---- A round

Consensus::Round::Round(Consensus& consensus, std::shared_ptr<const Group> group, std::uint64_t key,
                        Ballot vote)
    : consensus_(consensus),
      group_(std::move(group)),
      key_(key),
      ballot_(std::move(vote)),
      rank_(group_->rank_of(PeerTable::self()).value()) {
  if (const std::size_t most_ranks = 4 * consensus.lane_.max_payload_bytes(PeerTable::self());
      std::cmp_greater(group_->size(), most_ranks)) {
    Request::complete(error(Code::kUnsupported, "at most ", most_ranks, " ranks can agree"));
    return;
  }
  consensus.lane_.tasks().push_back(*this);
  Round::advance();
}

std::string Consensus::Round::describe() const {
  return concat("an agreement among ", group_->size(), " ranks");
}

void Consensus::Round::list_awaited(std::vector<Peer>& peers) const {
  if (!done()) {
    peers.push_back((*group_)[chair_ == rank_ ? next_to_hear_ : chair_]);
  }
}

bool Consensus::Round::is_gone(int rank) const {
  const Peer peer = (*group_)[rank];
  consensus_.lane_.watch(peer);
  const std::map<Peer, Note>& heard = consensus_.heard_[key_];
  const auto note = heard.find(peer);
  return !consensus_.lane_.peers()[peer].loss.ok() ||
         (note != heard.end() && note->second.kind == Kind::kAbsence);
}

bool Consensus::Round::advance() {
  const bool has_moved = chair_ != rank_ && follow_chair();
  return (!done() && chair_ == rank_ && act_as_chair()) || has_moved;
}

bool Consensus::Round::follow_chair() {
  if (chair_ >= 0) {
    const std::map<Peer, Note>& heard = consensus_.heard_[key_];
    if (const auto note = heard.find((*group_)[chair_]);
        note != heard.end() && note->second.kind == Kind::kDecision) {
      decide(note->second.ballot, note->second.chair);
      return true;
    }
    if (!is_gone(chair_)) {
      return false;
    }
  }
  do {
    ++chair_;
  } while (chair_ != rank_ && is_gone(chair_));
  next_to_hear_ = rank_ + 1;
  if (chair_ != rank_) {
    consensus_.send((*group_)[chair_], key_, {Kind::kVote, 0, ballot_});
  }
  return true;
}

bool Consensus::Round::act_as_chair() {
  const std::map<Peer, Note>& heard = consensus_.heard_[key_];
  for (; next_to_hear_ < group_->size(); ++next_to_hear_) {
    const Peer peer = (*group_)[next_to_hear_];
    if (!heard.contains(peer) && !is_gone(next_to_hear_)) {
      // The first chair needs to ask only one that will never vote.
      if ((rank_ != 0 || consensus_.lane_.peers()[peer].finalized) && asked_.insert(next_to_hear_).second) {
        consensus_.send(peer, key_, {Kind::kQuestion});
      }
      return false;
    }
  }

  decide(form_decision(), rank_);
  return true;
}

// As the chair, once it has heard from all that live.
Ballot Consensus::Round::form_decision() const {
  const std::map<Peer, Note>& heard = consensus_.heard_[key_];
  Ballot decision = ballot_;
  const Note* earlier = nullptr;  // the decision of the latest chair
  for (int rank = 0; rank < group_->size(); ++rank) {
    const auto found = heard.find((*group_)[rank]);
    if (rank > rank_ && found != heard.end()) {
      const Note& note = found->second;
      if (note.kind == Kind::kVote) {
        combine(decision, note.ballot);
      } else if (note.kind == Kind::kDecision && (earlier == nullptr || note.chair > earlier->chair)) {
        earlier = &note;
      }
    }
    if (rank != rank_ && is_gone(rank)) {
      decision.dead.insert(rank);
    }
  }
  return earlier != nullptr ? earlier->ballot : decision;
}

// Whoever has voted here, or has asked, waits for it.
void Consensus::Round::decide(Ballot decision, int chair) {
  ballot_ = std::move(decision);
  const Note& note = consensus_.decided_[key_] = {Kind::kDecision, chair, ballot_};
  const auto heard = consensus_.heard_.extract(key_);
  for (const auto& [peer, theirs] : heard.mapped()) {
    if (theirs.kind == Kind::kVote || theirs.kind == Kind::kQuestion) {
      consensus_.send(peer, key_, note);
    }
  }
  consensus_.decision_order_.push_back(key_);
  if (consensus_.decision_order_.size() > kMostKeptDecisions) {
    consensus_.decided_.erase(consensus_.decision_order_.front());
    consensus_.decision_order_.pop_front();
  }
  unlink();
  complete({});
}

}  // namespace weft::coll
