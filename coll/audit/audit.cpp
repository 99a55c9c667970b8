#include "coll/audit/audit.h"

#include <algorithm>

namespace weft::coll {
namespace {

using namespace std::chrono_literals;
using Entries = std::vector<Ledger::Entry>;

constexpr auto kLookInterval = 100ms;
constexpr std::size_t kMostRetired = 16;
constexpr std::size_t kMostFreedContexts = 1024;
static_assert(Ledger::kMostEntries * sizeof(Ledger::Entry) <= kMinPayloadLimitBytes);

// The one that holds a call which is no earlier than the first.
const Ledger::Entry& entry_at(const Entries& entries, std::uint64_t number) {
  return *std::prev(std::ranges::upper_bound(entries, number, {}, &Ledger::Entry::first));
}

// The first call that both ranks still know of, and by which their histories differ.
std::optional<std::uint64_t> find_difference(const Entries& ours, const Entries& theirs, std::uint64_t end) {
  std::optional<std::uint64_t> found;
  const std::uint64_t start = std::max(ours.front().first, theirs.front().first);
  for (const Entries* entries : {&ours, &theirs}) {
    for (const Ledger::Entry& entry : *entries) {
      if (entry.first >= start && entry.first < found.value_or(end) &&
          entry_at(ours, entry.first).history != entry_at(theirs, entry.first).history) {
        found = entry.first;
      }
    }
  }
  return found;
}

}  // namespace

// The payload is a ledger's entries, or the text of its failure.
struct Audit::Header {
  enum class Kind : std::uint64_t { kEntries, kFailure, kReportedFailure, kRevocation };

  std::uint64_t key = 0;
  Kind kind = Kind::kEntries;
  std::uint64_t count = 0;
};

Audit::Audit(Messenger& messenger, const Settings& settings)
    : messenger_(messenger), checks_(settings.coll_check != Settings::kCheckOff) {
  lane().set_handler(kLedgerHandler, *this);
  lane().tickers().push_back(*this);
}

// ---- Teams

std::shared_ptr<Ledger> Audit::open(std::shared_ptr<const Group> group, int rank, ContextId context) {
  auto ledger = std::make_shared<Ledger>(*this, std::move(group), rank, context);
  ledger->checks_ = checks_ && ledger->group_->size() > 1;
  ledgers_[ledger->key()] = ledger.get();
  if (const auto early = early_failures_.extract(ledger->key())) {
    fail(*ledger, early.mapped());
  }
  return ledger;
}

void Audit::retire(const std::shared_ptr<Ledger>& ledger) {
  const bool is_in_doubt = ledger->may_differ_unseen_ || (!ledger->failure_.ok() && !ledger->is_reported_);
  if (ledger->may_differ_unseen_ && ledger->linked()) {
    share(*ledger);
  }
  ledger->unlink();
  for (const ContextId context : ledger->contexts_) {
    freed_contexts_.emplace_back(ledger->key(), context);
  }
  while (freed_contexts_.size() > kMostFreedContexts) {
    freed_contexts_.pop_front();
  }
  if (!is_in_doubt) {
    ledgers_.erase(ledger->key());
    return;
  }
  retired_.push_back(ledger);
  if (retired_.size() > kMostRetired) {
    const Ledger& oldest = *retired_.front();
    unreported_ =
        oldest.failure_.code() == Code::kMismatch && !oldest.is_reported_ ? oldest.failure_ : unreported_;
    ledgers_.erase(oldest.key());
    retired_.pop_front();
  }
}

void Audit::close() {
  active_.for_each([&](Ledger& ledger) { share(ledger); });
  is_closed_ = true;
  // The sentinels' news may come after this rank's goodbye, and a member would then blame that.
  for (std::size_t slot = 1; slot < lane().peers().size() && !revocations_.empty(); ++slot) {
    for (const auto& [key, cause] : revocations_) {
      if (const auto peer = static_cast<Peer>(slot); lane().is_connected(peer)) {
        const Header header{key, Header::Kind::kRevocation};
        lane().post(peer, {kLedgerHandler, bytes_of(header), bytes_of_text(cause.message())});
      }
    }
  }
  revocations_.clear();
}

Status Audit::find_unreported() const {
  for (const auto& [key, ledger] : ledgers_) {
    if (ledger->failure_.code() == Code::kMismatch && !ledger->is_reported_) {
      return ledger->failure_;
    }
  }
  return unreported_;
}

// ---- Comparing

void Audit::tick() {
  if (active_.empty() || time_now() < next_look_) {
    return;
  }
  next_look_ = time_now() + kLookInterval;
  active_.for_each([&](Ledger& ledger) {
    if (std::exchange(ledger.count_at_last_look_, ledger.count_) == ledger.count_) {
      share(ledger);
    }
  });
}

void Audit::share(Ledger& ledger) {
  ledger.unlink();
  if (is_closed_ || !ledger.failure_.ok()) {
    return;
  }
  const Header header{ledger.key(), Header::Kind::kEntries, ledger.count_};
  const Entries entries = ledger.entries();
  const int size = ledger.group_->size();
  for (const int distance : {1, size - 1}) {
    lane().post((*ledger.group_)[(ledger.rank_ + distance) % size],
                {kLedgerHandler, bytes_of(header), std::as_bytes(std::span(entries))});
    if (size == 2) {
      break;
    }
  }
}

void Audit::on_message(Peer source, const Message& message) {
  const auto header = read_as<Header>(message.header);
  const auto found = ledgers_.find(header.key);
  if (header.kind == Header::Kind::kEntries) {
    Entries theirs(message.payload.size() / sizeof(Ledger::Entry));
    copy_bytes(reinterpret_cast<std::byte*>(theirs.data()), message.payload.data(),
               theirs.size() * sizeof(Ledger::Entry));
    if (found != ledgers_.end()) {
      compare(*found->second, source, header.count, theirs);
    }
    return;
  }
  if (header.kind == Header::Kind::kRevocation) {
    revoke(header.key, {Code::kRevoked, std::string(text_of(message.payload))});
    return;
  }
  const Status cause(Code::kMismatch, std::string(text_of(message.payload)));
  if (found == ledgers_.end()) {
    early_failures_.try_emplace(header.key, cause);
  } else if (Ledger& ledger = *found->second; header.kind == Header::Kind::kFailure) {
    condemn(ledger, cause);
  } else {
    fail(ledger, cause);
    note_reported(ledger);
  }
}

void Audit::compare(Ledger& ledger, Peer other, std::uint64_t their_count, const Entries& theirs) {
  const Entries ours = ledger.entries();
  const std::optional<std::uint64_t> number =
      ours.empty() || theirs.empty() ? std::nullopt
                                     : find_difference(ours, theirs, std::min(ledger.count_, their_count));
  if (!number) {
    return;
  }
  const PeerTable& peers = lane().peers();
  const std::string our_call = describe(entry_at(ours, *number));
  const std::string their_call = describe(entry_at(theirs, *number));
  if (our_call == their_call) {
    condemn(ledger, error(Code::kMismatch, "ranks disagree: ", peers.name(PeerTable::self()), " and ",
                          peers.name(other), " differ on one of their first ", *number,
                          " collectives; WEFT_COLL_CHECK=strict shows which"));
  } else {
    condemn(ledger, disagreement(peers.name(PeerTable::self()), our_call, peers.name(other), their_call));
  }
}

// ---- Failing

void Audit::condemn(Ledger& ledger, const Status& cause) {
  if (ledger.failure_.ok()) {
    fail(ledger, cause);
    spread_failure(ledger);
  }
}

void Audit::revoke(std::uint64_t key, const Status& cause) {
  if (std::ranges::count(revocations_, key, &std::pair<std::uint64_t, Status>::first) == 0) {
    revocations_.emplace_back(key, cause);
  }
  if (revocations_.size() > kMostRetired) {
    revocations_.pop_front();
  }
  if (const auto found = ledgers_.find(key); found != ledgers_.end()) {
    fail(*found->second, cause);
  } else {
    early_failures_[key] = cause;
  }
  // Others may still offer messages to a team that this process has freed.
  for (const auto& [freed, context] : freed_contexts_) {
    if (freed == key) {
      messenger_.revoke(context, cause);
    }
  }
}

void Audit::fail(Ledger& ledger, const Status& cause) {
  const bool is_revocation = cause.code() == Code::kRevoked;
  if (ledger.failure_.ok() || (is_revocation && ledger.failure_.code() != Code::kRevoked)) {
    ledger.failure_ = cause;
    ledger.checks_ = false;
    ledger.is_reported_ |= is_revocation;
  }
  for (const ContextId context : is_revocation ? ledger.contexts_ : std::vector<ContextId>()) {
    messenger_.revoke(context, cause);
  }
}

void Audit::note_reported(Ledger& ledger) {
  if (!std::exchange(ledger.is_reported_, true)) {
    spread_failure(ledger);
  }
}

// Members pass it on only inside their calls, so each tells several.
void Audit::spread_failure(const Ledger& ledger) {
  const Header header{ledger.key(),
                      ledger.is_reported_ ? Header::Kind::kReportedFailure : Header::Kind::kFailure};
  const Bytes text = bytes_of_text(ledger.failure_.message().substr(0, kMinPayloadLimitBytes));
  const int size = ledger.group_->size();
  for (int distance = 1; distance < size; distance *= 2) {
    for (const int rank : {(ledger.rank_ + distance) % size, (ledger.rank_ + size - distance) % size}) {
      lane().post((*ledger.group_)[rank], {kLedgerHandler, bytes_of(header), text});
    }
  }
}

}  // namespace weft::coll
