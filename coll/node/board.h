// The shared memory of a team within one node:
//
//   | failure | rank 0: slots, buffers | rank 1: slots, buffers | ...
//
// Collectives proceed in rounds, which all ranks count alike. In each round every rank posts a slot, one
// cache line with the round's number, the call and a small payload, and may fill a buffer before it does.
// Each rank writes only its own part. A rank that has posted round r has finished reading round r - 1, and
// that alone frees slots and buffers for their next turn.

#pragma once

#include <atomic>
#include <vector>

#include "coll/node/signature.h"
#include "host/messaging/messenger.h"
#include "host/shm/neighbourhood.h"

namespace weft::coll {

// Where a rank's buffers are.
enum class Residence : std::uint8_t { kHost, kOffHost, kMixed };

struct alignas(kCacheLineBytes) Slot {
  static constexpr std::size_t kPayloadBytes = 40;

  std::atomic<std::uint32_t> round;  // released by its rank, acquired by the others; it wraps
  Residence residence;
  Signature call;
  std::byte payload[kPayloadBytes];
};
static_assert(sizeof(Slot) == kCacheLineBytes);

class Board final : private Awaited {
 public:
  static std::size_t footprint(int ranks, const Settings& settings);

  // The lane is connected to all members.
  Board(Lane& lane, const Channel& channel, shm::Neighbourhood& neighbourhood, shm::Segment segment,
        const Settings& settings);

  int rank() const { return rank_; }
  int size() const { return size_; }
  // A multiple of size() cache lines.
  std::size_t buffer_bytes() const { return buffer_bytes_; }
  // The round that this rank posted last.
  std::uint64_t round() const { return round_; }
  Residence residence() const { return residence_; }

  Slot& slot(int rank, std::uint64_t round) const {
    return reinterpret_cast<Slot*>(part_of(rank))[round % kSlotCount];
  }
  std::byte* buffer(int rank, std::uint64_t round) const {
    return part_of(rank) + kSlotCount * sizeof(Slot) + round % kBufferCount * buffer_bytes_;
  }
  // Where a round's payload of that size is.
  std::byte* payload(int rank, std::uint64_t round, std::size_t size_bytes) const {
    return size_bytes <= Slot::kPayloadBytes ? slot(rank, round).payload : buffer(rank, round);
  }

  // The call that the coming rounds belong to.
  void begin(const Signature& call, Residence residence) {
    call_ = call;
    residence_ = residence;
  }
  // Waits until the next round's slot, and its buffer if that is needed for `size_bytes`, can be written.
  Status reserve(std::size_t size_bytes) {
    // For a slot, half the turn at once: one look at the others then serves several rounds.
    const bool needs_buffer = size_bytes > Slot::kPayloadBytes;
    if (all_posted_ + (needs_buffer ? kBufferCount : kSlotCount) >= round_ + 2) [[likely]] {
      return {};
    }
    return await_all(round_ + 2 - (needs_buffer ? kBufferCount : kSlotCount / 2));
  }
  void post() {
    Slot& mine = slot(rank_, ++round_);
    mine.residence = residence_;
    mine.call = call_;
    mine.round.store(static_cast<std::uint32_t>(round_), std::memory_order_release);
    for (const shm::Doorbell& doorbell : doorbells_) {
      doorbell.ring();
    }
  }

  Status await(int rank, std::uint64_t round) {
    return has_posted(rank, round) ? Status() : wait_for(rank, round);
  }
  Status await_all(std::uint64_t round) {
    for (int rank = 0; rank < size_; ++rank) {
      if (rank != rank_) {
        WEFT_TRY(await(rank, round));
      }
    }
    all_posted_ = round;
    return {};
  }
  // Compares the call in a rank's slot of the last round with ours.
  Status check_call_of(int rank) const {
    return slot(rank, round_).call == call_ ? Status() : disagreement(rank);
  }
  // For something else that depends on all members.
  Status wait_until(FunctionRef<bool()> done);

  // The ranks no longer count alike after a failure, so it ends the waits of all.
  void publish_failure(const Status& failure);

 private:
  static constexpr std::size_t kSlotCount = 16;
  static constexpr std::size_t kBufferCount = 4;
  static constexpr int kNobody = -1;

  struct FailureNote;

  static std::size_t buffer_bytes_for(int ranks, const Settings& settings);
  static std::size_t part_bytes_for(int ranks, const Settings& settings);
  FailureNote& failure_note() const;
  std::byte* part_of(int rank) const { return parts_ + static_cast<std::size_t>(rank) * part_bytes_; }
  bool has_posted(int rank, std::uint64_t round) const {
    const std::uint32_t posted = slot(rank, round).round.load(std::memory_order_acquire);
    return static_cast<std::int32_t>(posted - static_cast<std::uint32_t>(round)) >= 0;
  }
  Status wait_for(int rank, std::uint64_t round);
  Status disagreement(int rank) const;

  std::string describe() const override;
  Status obstacle() override;

  Lane& lane_;
  const Group& group_;
  int rank_;
  int size_;
  shm::Segment segment_;
  std::byte* parts_;
  std::size_t part_bytes_;
  std::size_t buffer_bytes_;
  std::vector<shm::Doorbell> doorbells_;  // of the others

  std::uint64_t round_ = 0;
  std::uint64_t all_posted_ = 0;  // a round that every rank is known to have posted
  Signature call_;
  Residence residence_ = Residence::kHost;
  int awaited_rank_ = kNobody;
};

}  // namespace weft::coll
