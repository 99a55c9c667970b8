#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "host/rma/robust_mutex.h"

namespace weft::rma {

// Holders of one role share a lock, except for kAlone. Different roles exclude each other.
enum class Role : std::uint8_t { kAlone, kReader, kWriter };

// One rank's request for a FairLock. It lives with whoever polls for that rank.
struct Claim {
  int rank = 0;
  Role role = Role::kAlone;
  bool passes_queue = false;
  std::optional<std::uint32_t> ticket;
  std::optional<std::uint32_t> changes_seen;
};

// A lock that is granted in the order of asking. It may lie in shared memory, and nobody blocks in it: a
// neighbour polls for itself, and the owner polls for those that ask by message.
class FairLock {
 public:
  enum class Outcome : std::uint8_t { kWaiting, kGranted, kHopeless };

  // Call it with the same claim for as long as it gives kWaiting.
  Outcome poll(Claim& claim);
  // True if someone waits.
  bool release(int rank);
  bool has_waiters() const { return waiters_.load(std::memory_order_relaxed) != 0; }

  // If that rank holds the lock or waits for it, all claims that have to wait are hopeless from now on.
  void note_loss(int rank);
  // The rank whose loss made a claim hopeless.
  int lost_rank();

 private:
  std::uint32_t& claims_of(int rank) { return claims_[static_cast<std::size_t>(rank) % claims_.size()]; }

  RobustMutex mutex_;
  // These two are written under the mutex like the rest, and read without it as hints.
  std::atomic<std::uint32_t> changes_ = 0;
  std::atomic<std::uint32_t> waiters_ = 0;
  std::uint32_t next_ticket_ = 0;
  std::uint32_t now_serving_ = 0;
  std::uint32_t holders_ = 0;
  Role held_as_ = Role::kAlone;
  std::optional<int> lost_rank_;
  // Ranks share these counts, so in a large window a loss may break a lock that it had no part in.
  std::array<std::uint32_t, 64> claims_{};
};

}  // namespace weft::rma
