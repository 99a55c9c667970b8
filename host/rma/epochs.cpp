#include "host/rma/epochs.h"

#include <algorithm>

#include "host/messaging/setup_collectives.h"
#include "host/rma/service.h"
#include "host/rma/waiting.h"

namespace weft::rma {
namespace {

constexpr int kGateRank = 0;
constexpr int kMeetingTag = 1;

Status within_gate(const Status& status) {
  return status.ok() ? status
                     : status.within("asking rank 0, which keeps lock_all and exclusive locks apart");
}

}  // namespace

Epochs::Epochs(Core& core, bool is_strict)
    : core_(core), is_strict_(is_strict), holds_(static_cast<std::size_t>(core.size()), Hold::kNone) {}

bool Epochs::has_started_on(int rank) const {
  return targets_ && std::binary_search(targets_->begin(), targets_->end(), rank);
}

Status Epochs::admit_without_lock(int rank) {
  if (has_started_on(rank)) {
    return {};
  }
  if (!is_in_fence()) {
    return error(Code::kMisuse, "no lock, start or fence has opened an epoch for rank ", rank);
  }
  fence_ = Fence::kUsed;
  return {};
}

Status Epochs::admit_flush(std::optional<int> rank) const {
  if (!is_strict_ || (rank ? has_lock(*rank) : has_any_lock())) {
    return {};
  }
  return error(Code::kMisuse, "a flush needs a lock, and this rank holds none",
               rank ? concat(" on rank ", *rank) : "");
}

Status Epochs::check_no_locks() const {
  if (hold_on_all_ != Hold::kNone) {
    return error(Code::kMisuse, "this rank has locked all ranks");
  }
  if (lock_count_ != 0) {
    const auto held =
        std::find_if(holds_.begin(), holds_.end(), [](Hold hold) { return hold != Hold::kNone; });
    return error(Code::kMisuse, "this rank holds a lock on rank ", held - holds_.begin());
  }
  return {};
}

Status Epochs::check_no_active_access() const {
  if (has_started()) {
    return error(Code::kMisuse, "an epoch that was started has not been completed");
  }
  if (fence_ == Fence::kUsed) {
    return error(Code::kMisuse, "the accesses since the last fence have not been ended by another");
  }
  return {};
}

Status Epochs::check_all_closed() const {
  WEFT_TRY(check_no_locks());
  WEFT_TRY(check_no_active_access());
  return has_posted() ? error(Code::kMisuse, "an epoch that was posted has not been waited for") : Status();
}

// A rank whose flush fails still meets the others, who would hang without it.
Status Epochs::meet() {
  const Status flushed = core_.flush_all(Core::Depth::kRemote);
  const Status met = setup_barrier(core_.service().messenger(), core_.channel(), kMeetingTag,
                                   [&](int rank) { return core_.absence(rank); });
  return flushed.ok() ? met : flushed;
}

Status Epochs::take_locks(int rank, LockMode mode) {
  if (mode == LockMode::kShared) {
    return core_.acquire(rank, LockName::kRegion, Role::kReader);
  }
  WEFT_TRY(within_gate(core_.acquire(kGateRank, LockName::kGate, Role::kWriter)));
  Status status = core_.acquire(rank, LockName::kRegion, Role::kAlone);
  if (!status.ok()) {
    core_.release(kGateRank, LockName::kGate);
  }
  return status;
}

Status Epochs::lock(int rank, LockMode mode, Check check) {
  WEFT_TRY(core_.check_rank(rank));
  WEFT_TRY(check_no_active_access());
  Hold& hold = holds_[static_cast<std::size_t>(rank)];
  if (hold != Hold::kNone || hold_on_all_ != Hold::kNone) {
    return error(Code::kMisuse, "this rank already holds a lock on rank ", rank);
  }
  fence_ = Fence::kNone;
  hold = Hold::kChanging;
  ++lock_count_;
  if (check == Check::kNo) {
    hold = Hold::kUnchecked;
  } else if (const Status status = take_locks(rank, mode); status.ok()) {
    hold = mode == LockMode::kShared ? Hold::kShared : Hold::kExclusive;
  } else {
    hold = Hold::kNone;
    --lock_count_;
    return status.within(concat("lock on rank ", rank));
  }
  return {};
}

Status Epochs::unlock(int rank) {
  WEFT_TRY(core_.check_rank(rank));
  Hold& hold = holds_[static_cast<std::size_t>(rank)];
  if (!is_held(hold)) {
    return error(Code::kMisuse, "this rank has not locked rank ", rank);
  }
  const Hold held = std::exchange(hold, Hold::kChanging);
  Status flushed = core_.flush(rank, Core::Depth::kRemote);
  if (held != Hold::kUnchecked) {
    core_.release(rank, LockName::kRegion);
  }
  if (held == Hold::kExclusive) {
    core_.release(kGateRank, LockName::kGate);
  }
  hold = Hold::kNone;
  --lock_count_;
  return flushed;
}

Status Epochs::lock_all(Check check) {
  WEFT_TRY(check_no_active_access());
  WEFT_TRY(check_no_locks());
  fence_ = Fence::kNone;
  if (check == Check::kNo) {
    hold_on_all_ = Hold::kUnchecked;
    return {};
  }
  hold_on_all_ = Hold::kChanging;
  const Status status = core_.acquire(kGateRank, LockName::kGate, Role::kReader);
  hold_on_all_ = status.ok() ? Hold::kShared : Hold::kNone;
  return within_gate(status);
}

Status Epochs::unlock_all() {
  if (!has_lock_all()) {
    return error(Code::kMisuse, "this rank has not locked all ranks");
  }
  const Hold held = std::exchange(hold_on_all_, Hold::kChanging);
  Status flushed = core_.flush_all(Core::Depth::kRemote);
  if (held != Hold::kUnchecked) {
    core_.release(kGateRank, LockName::kGate);
  }
  hold_on_all_ = Hold::kNone;
  return flushed;
}

Status Epochs::fence(bool opens_epoch) {
  WEFT_TRY(check_no_locks());
  if (has_started() || has_posted()) {
    return error(Code::kMisuse, "an epoch that was started or posted is still open");
  }
  fence_ = opens_epoch ? Fence::kOpen : Fence::kNone;
  return meet();
}

Result<std::vector<int>> Epochs::sorted_ranks(std::span<const int> ranks) const {
  for (const int rank : ranks) {
    WEFT_TRY(core_.check_rank(rank));
  }
  std::vector<int> sorted(ranks.begin(), ranks.end());
  std::sort(sorted.begin(), sorted.end());
  if (const auto twice = std::adjacent_find(sorted.begin(), sorted.end()); twice != sorted.end()) {
    return error(Code::kInvalidArgument, "rank ", *twice, " is named twice");
  }
  return sorted;
}

std::optional<int> Epochs::first_missing(const std::vector<int>& ranks,
                                         std::uint32_t Region::*counter) const {
  const auto missing =
      std::find_if(ranks.begin(), ranks.end(), [&](int rank) { return core_.region(rank).*counter == 0; });
  return missing == ranks.end() ? std::nullopt : std::optional(*missing);
}

// Takes one announcement of each rank that makes one, so that a failure leaves none behind for the next
// epoch.
Status Epochs::collect(const std::vector<int>& ranks, std::uint32_t Region::*counter, std::string_view what) {
  Status outcome;
  for (const int rank : ranks) {
    std::uint32_t& count = core_.region(rank).*counter;
    const Status status = await(
        core_.lane(), {what, core_.peer(rank)}, [&] { return count != 0; },
        [&] { return core_.absence(rank); });
    if (status.ok()) {
      --count;
    } else if (outcome.ok()) {
      outcome = status.within(concat("waiting for ", what, " of rank ", rank));
    }
  }
  return outcome;
}

Status Epochs::post(std::span<const int> origins, Check check) {
  if (has_posted()) {
    return error(Code::kMisuse, "the last post has not been waited for");
  }
  Result<std::vector<int>> ranks = sorted_ranks(origins);
  WEFT_TRY(ranks.status());
  if (fence_ == Fence::kOpen) {
    fence_ = Fence::kNone;
  }
  origins_ = std::move(*ranks);
  for (const int origin : check == Check::kYes ? origins : std::span<const int>()) {
    core_.announce(origin, Command::Kind::kPost);
  }
  return {};
}

Status Epochs::start(std::span<const int> targets, Check check) {
  WEFT_TRY(check_no_locks());
  WEFT_TRY(check_no_active_access());
  Result<std::vector<int>> ranks = sorted_ranks(targets);
  WEFT_TRY(ranks.status());
  fence_ = Fence::kNone;
  targets_.emplace();
  Status posted = check == Check::kYes ? collect(*ranks, &Region::posts, "the post") : Status();
  targets_ = std::move(*ranks);
  if (!posted.ok()) {
    std::ignore = complete();  // for the targets that live
  }
  return posted;
}

Status Epochs::complete() {
  if (!has_started()) {
    return error(Code::kMisuse, "no epoch has been started");
  }
  const std::vector<int> targets = *std::exchange(targets_, std::nullopt);
  Status flushed = core_.flush_all(Core::Depth::kRemote);
  for (const int target : targets) {
    core_.announce(target, Command::Kind::kComplete);
  }
  return flushed;
}

Status Epochs::wait() {
  if (!has_posted()) {
    return error(Code::kMisuse, "no epoch has been posted");
  }
  return collect(*std::exchange(origins_, std::nullopt), &Region::completes, "the completion");
}

Result<bool> Epochs::test() {
  core_.lane().progress_politely();
  const std::optional<int> missing =
      has_posted() ? first_missing(*origins_, &Region::completes) : std::nullopt;
  if (missing) {
    WEFT_TRY(core_.absence(*missing));
    return false;
  }
  WEFT_TRY(wait());
  return true;
}

}  // namespace weft::rma
