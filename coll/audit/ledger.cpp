#include "coll/audit/ledger.h"

#include <algorithm>
#include <bit>

#include "coll/audit/audit.h"

namespace weft::coll {
namespace {

bool flows_one_way(Collective::Kind kind) {
  using enum Collective::Kind;
  return has_root(kind) || kind == kScan || kind == kExscan || kind == kNeighbours;
}

// Two multiplications, as a program may change its call each time.
std::uint64_t extend(std::uint64_t history, const Signature& call, Ledger::Style style,
                     std::uint64_t number) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const auto words = std::bit_cast<std::array<std::uint64_t, 2>>(call);
  const std::uint64_t first = (history ^ words[0]) * kOdd + (number << 3) + static_cast<std::uint64_t>(style);
  return std::rotl((std::rotl(first, 29) ^ words[1]) * kOdd, 29);
}

}  // namespace

Ledger::Ledger(Audit& audit, std::shared_ptr<const Group> group, int rank, ContextId context)
    : checks_(audit.checks()),
      audit_(audit),
      group_(std::move(group)),
      rank_(rank),
      key_(static_cast<std::uint64_t>(
          derive(context, static_cast<std::uint64_t>(audit.lane().peers()[(*group_)[0]].process)))),
      contexts_{context} {}

void Ledger::note_slowly(const Signature& call, Style style) {
  if (!linked()) {
    audit_.note_activity(*this);
  }
  may_differ_unseen_ |= flows_one_way(call.kind);
  if (call != latest_.call || style != latest_.style) {
    if (ring_.empty()) [[unlikely]] {
      ring_.resize(kMostEntries);
    }
    const Entry entry{call, count_, extend(latest_.history, call, style, count_), style};
    ring_[entries_made_++ % kMostEntries] = entry;
    latest_ = entry;
  }
}

const Status& Ledger::report_failure() {
  audit_.note_reported(*this);
  return failure_;
}

std::optional<std::string> Ledger::describe_whole_call(const Group& ranks) const {
  if (!checks_ || latest_.style != Style::kBlocking || ranks.size() == group_->size()) {
    return std::nullopt;
  }
  return concat(describe(latest_), " among ", group_->size(), " ranks");
}

std::vector<Ledger::Entry> Ledger::entries() const {
  std::vector<Entry> entries;
  for (std::uint64_t number = entries_made_ - std::min<std::uint64_t>(entries_made_, kMostEntries);
       number < entries_made_; ++number) {
    entries.push_back(ring_[number % kMostEntries]);
  }
  return entries;
}

std::string describe(const Ledger::Entry& entry) {
  switch (entry.style) {
    case Ledger::Style::kNonBlocking:
      return "non-blocking " + entry.call.describe();
    case Ledger::Style::kPersistent:
      return "persistent " + entry.call.describe();
    case Ledger::Style::kSplit:
      return "split";
    default:
      return entry.call.describe();
  }
}

}  // namespace weft::coll
