// The three ways to synchronise a window, with the rules of MPI 5.0, "Synchronization Calls".
//
//   lock      shared: the target's lock, as a reader.  exclusive: the gate as a writer, then the target's
//   lock
//             alone.  lock_all: the gate as a reader, so it asks one rank and not all (Gerstenberger et al.,
//             2013).
//   fence     flush, then a barrier.
//   post      target: post ---> origin: start ... flush, complete ---> target: wait

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "host/rma/core.h"

namespace weft::rma {

class Epochs {
 public:
  // Unless `is_strict`, accesses and flushes need no epoch.
  Epochs(Core& core, bool is_strict);

  Status admit_access(int rank) {
    return !is_strict_ || has_lock(rank) ? Status() : admit_without_lock(rank);
  }
  // Whether admit_access() would succeed and change nothing, as far as that is quick to tell.
  bool has_admitted(int rank) const { return has_lock(rank) || fence_ == Fence::kUsed || !is_strict_; }
  // For one rank, or for all if there is none.
  Status admit_flush(std::optional<int> rank) const;
  Status check_all_closed() const;
  // Flushes, and waits until every rank has.
  Status meet();

  Status lock(int rank, LockMode mode, Check check);
  Status unlock(int rank);
  Status lock_all(Check check);
  Status unlock_all();
  Status fence(bool opens_epoch);
  Status post(std::span<const int> origins, Check check);
  Status start(std::span<const int> targets, Check check);
  Status complete();
  Status wait();
  Result<bool> test();

  bool has_lock(int rank) const { return has_lock_all() || is_held(holds_[static_cast<std::size_t>(rank)]); }
  bool has_any_lock() const { return has_lock_all() || lock_count_ != 0; }
  bool has_lock_all() const { return is_held(hold_on_all_); }
  bool has_started() const { return targets_.has_value(); }
  bool has_posted() const { return origins_.has_value(); }
  bool may_access(int rank) const { return has_lock(rank) || has_started_on(rank) || is_in_fence(); }
  bool may_access_any() const { return has_any_lock() || has_started() || is_in_fence(); }

 private:
  // kChanging keeps other threads off while one waits.
  enum class Hold : std::uint8_t { kNone, kChanging, kUnchecked, kShared, kExclusive };
  // Any other epoch ends a fence's that has not been used.
  enum class Fence : std::uint8_t { kNone, kOpen, kUsed };

  static bool is_held(Hold hold) { return hold > Hold::kChanging; }
  bool has_started_on(int rank) const;
  bool is_in_fence() const { return fence_ != Fence::kNone; }

  Status admit_without_lock(int rank);
  Status check_no_locks() const;
  Status check_no_active_access() const;
  Result<std::vector<int>> sorted_ranks(std::span<const int> ranks) const;
  Status take_locks(int rank, LockMode mode);
  // The first of `ranks` for which `counter` is 0.
  std::optional<int> first_missing(const std::vector<int>& ranks, std::uint32_t Region::*counter) const;
  Status collect(const std::vector<int>& ranks, std::uint32_t Region::*counter, std::string_view what);

  Core& core_;
  const bool is_strict_;
  std::vector<Hold> holds_;  // by rank
  int lock_count_ = 0;
  Hold hold_on_all_ = Hold::kNone;
  Fence fence_ = Fence::kNone;
  std::optional<std::vector<int>> targets_;  // sorted
  std::optional<std::vector<int>> origins_;
};

}  // namespace weft::rma
