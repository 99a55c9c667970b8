#include "host/rma/fair_lock.h"

#include <mutex>

namespace weft::rma {

FairLock::Outcome FairLock::poll(Claim& claim) {
  if (claim.changes_seen == changes_.load(std::memory_order_relaxed)) {
    return Outcome::kWaiting;
  }
  const std::lock_guard<RobustMutex> held(mutex_);
  const bool has_waited = claim.changes_seen.has_value();
  if (!has_waited) {
    ++claims_of(claim.rank);
    if (!claim.passes_queue) {
      claim.ticket = next_ticket_++;
    }
  }
  claim.changes_seen = changes_.load(std::memory_order_relaxed);

  // A lost rank's ticket may never be used, so its loss ends the queue.
  const bool has_turn = !claim.ticket || claim.ticket == now_serving_ || lost_rank_;
  const bool fits = holders_ == 0 || (claim.role == held_as_ && claim.role != Role::kAlone);
  if (const bool waits = !(has_turn && fits) && !lost_rank_; waits && !has_waited) {
    waiters_.fetch_add(1, std::memory_order_relaxed);
  } else if (!waits && has_waited) {
    waiters_.fetch_sub(1, std::memory_order_relaxed);
  }
  if (has_turn && fits) {
    ++holders_;
    held_as_ = claim.role;
    now_serving_ += claim.ticket ? 1 : 0;
    changes_.fetch_add(1, std::memory_order_relaxed);
    return Outcome::kGranted;
  }
  if (lost_rank_) {
    --claims_of(claim.rank);
    return Outcome::kHopeless;
  }
  return Outcome::kWaiting;
}

bool FairLock::release(int rank) {
  const std::lock_guard<RobustMutex> held(mutex_);
  --holders_;
  --claims_of(rank);
  changes_.fetch_add(1, std::memory_order_relaxed);
  return has_waiters();
}

void FairLock::note_loss(int rank) {
  const std::lock_guard<RobustMutex> held(mutex_);
  if (claims_of(rank) != 0 && !lost_rank_) {
    lost_rank_ = rank;
  }
  changes_.fetch_add(1, std::memory_order_relaxed);  // also for a release that it left unfinished
}

int FairLock::lost_rank() {
  const std::lock_guard<RobustMutex> held(mutex_);
  return lost_rank_.value_or(0);
}

}  // namespace weft::rma
