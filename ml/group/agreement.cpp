#include "ml/group/agreement.h"

#include <algorithm>

namespace weft::ml {
namespace {

using enum coll::Collective::Kind;

constexpr std::size_t kMostShownBytes = 248;

struct Statement {
  std::uint64_t hash;
  std::array<char, kMostShownBytes> description;
};

std::string disagreement(const PeerTable& peers, std::string_view mine, Peer other, std::string_view theirs) {
  const auto shown = [](std::string_view text) {
    return concat(text.substr(0, kMostShownBytes), text.size() < kMostShownBytes ? "" : "...");
  };
  return concat("ranks disagree: ", peers.name(PeerTable::self()), " called ", shown(mine), ", but ",
                peers.name(other), " called ", shown(theirs));
}

// Over all ranks these add up to zero if each expects what the other sends.
std::uint64_t balance_of(const Call& call, std::uint64_t rank) {
  std::uint64_t balance = 0;
  for (std::uint64_t other = 0; call.kind == Call::Kind::kAlltoall && other < call.input_shares.size();
       ++other) {
    balance += hash_combine(hash_combine(rank, other), call.input_shares[other]);
    balance -= hash_combine(hash_combine(other, rank), call.output_shares[other]);
  }
  return balance;
}

template <class T>
Result<std::vector<T>> gather_from_all(coll::Team& team, const T& mine) {
  std::vector<T> all(team.size());
  WEFT_TRY(team.run({.kind = kAllgather,
                     .input = Buffer::host(bytes_of(mine)),
                     .output = Buffer::host(std::as_bytes(std::span(all)))}));
  return all;
}

Result<std::string> explain_calls(coll::Team& team, const Call& call, std::uint64_t hash) {
  Statement mine{hash, {}};
  call.description.copy(mine.description.data(), mine.description.size());
  Result<std::vector<Statement>> all = gather_from_all(team, mine);
  WEFT_TRY(all.status());
  const auto other = std::ranges::find_if(*all, [&](const Statement& each) { return each.hash != hash; });
  const std::string_view theirs(other->description.data(),
                                strnlen(other->description.data(), kMostShownBytes));
  return disagreement(team.resources().messenger.lane().peers(), call.description,
                      (*team.group())[static_cast<int>(other - all->begin())], theirs);
}

Result<std::string> explain_shares(coll::Team& team, const Call& call) {
  struct Complaint {
    std::int64_t sender = -1;
    std::size_t sent_bytes = 0;
    std::size_t expected_bytes = 0;
  };

  std::vector<std::size_t> sent(call.output_shares.size());
  WEFT_TRY(team.run({.kind = kAlltoall,
                     .input = Buffer::host(std::as_bytes(std::span(call.input_shares))),
                     .output = Buffer::host(std::as_bytes(std::span(sent)))}));
  Complaint mine;
  if (const auto [got, wanted] = std::ranges::mismatch(sent, call.output_shares); got != sent.end()) {
    mine = {got - sent.begin(), *got, *wanted};
  }
  Result<std::vector<Complaint>> all = gather_from_all(team, mine);
  WEFT_TRY(all.status());
  const auto first = std::ranges::find_if(*all, [](const Complaint& each) { return each.sender >= 0; });
  const auto name = [&](std::int64_t rank) {
    return team.resources().messenger.lane().peers().name((*team.group())[static_cast<int>(rank)]);
  };
  return concat("ranks disagree: in ", call.description, ", ", name(first->sender), " sends ",
                first->sent_bytes, " bytes to ", name(first - all->begin()), ", which expects ",
                first->expected_bytes);
}

}  // namespace

// The sum of the hashes is a rank's own times their number if all are equal, and otherwise no rank's, but for
// a chance of the order of one in 2^50.
Result<std::optional<std::string>> find_disagreement(coll::Team& team, const Call& call) {
  const std::uint64_t hash = hash_text(call.description);
  std::array sums{hash, balance_of(call, static_cast<std::uint64_t>(team.rank()))};
  const Buffer buffer = Buffer::host(bytes_of(sums));
  WEFT_TRY(team.run(
      {.kind = kAllreduce, .input = buffer, .output = buffer, .combination = {{ElementType::kUint64}}}));
  const bool are_calls_equal = sums[0] == hash * static_cast<std::uint64_t>(team.size());
  if (are_calls_equal && sums[1] == 0) {
    return std::optional<std::string>();
  }
  Result<std::string> explanation =
      are_calls_equal ? explain_shares(team, call) : explain_calls(team, call, hash);
  WEFT_TRY(explanation.status());
  return std::optional(std::move(*explanation));
}

StreamAudit::StreamAudit(coll::Team& team, Watchdog& watchdog)
    : lane_(team.resources().messenger.lane()),
      watchdog_(watchdog),
      before_((*team.group())[(team.rank() + team.size() - 1) % team.size()]),
      after_((*team.group())[(team.rank() + 1) % team.size()]) {
  lane_.set_handler(kAuditHandler, *this);
}

void StreamAudit::add(const Call& call) {
  if (after_ == PeerTable::self()) {
    return;
  }
  const Entry& entry =
      mine_.emplace_back(Entry{hash_text(call.description), call.description.substr(0, kMostShownBytes)});
  lane_.post(after_, {kAuditHandler, bytes_of(entry.hash), bytes_of_text(entry.description)});
  compare();
}

void StreamAudit::on_message(Peer /*source*/, const Message& message) {
  theirs_.push_back({read_as<std::uint64_t>(message.header), std::string(text_of(message.payload))});
  compare();
}

void StreamAudit::compare() {
  for (; !mine_.empty() && !theirs_.empty(); mine_.pop_front(), theirs_.pop_front()) {
    if (mine_.front().hash != theirs_.front().hash) {
      watchdog_.raise_alarm({Code::kMismatch, disagreement(lane_.peers(), mine_.front().description, before_,
                                                           theirs_.front().description)});
    }
  }
}

}  // namespace weft::ml
