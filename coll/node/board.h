// The shared memory of a team within one node:
//
//   | failure | rank 0: slots, proposal, buffers, cells | rank 1: slots, proposal, buffers, cells | ...
//
// Collectives proceed in rounds, which all ranks count alike. In each round every rank posts a slot, one
// cache line with the round's number, the call and a small payload; a larger payload goes in a buffer. A rank
// that has posted round r has finished reading round r - 1, and that alone frees slots and buffers for their
// next turn. Cells are for data that goes to one other rank and back.

#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "coll/node/signature.h"
#include "host/messaging/messenger.h"
#include "host/shm/neighbourhood.h"
#include "host/shm/payload_writer.h"

namespace weft::coll {

// Where a rank's buffers are.
enum class Residence : std::uint8_t { kHost, kOffHost };

// A rank that reads nothing in return for its payloads does not hold the cache lines that it writes, so
// another way of writing them may be best.
enum class Flow : std::uint8_t { kOneWay, kBothWays };

struct alignas(kCacheLineBytes) Slot {
  static constexpr std::size_t kPayloadBytes = 40;

  // For payloads whose size only their writer knows.
  struct Flags {
    bool is_inline = false;
    bool has_more = false;
  };

  std::atomic<std::uint32_t> round;  // released by its rank, acquired by the others; it wraps
  Residence residence;
  Flags flags;
  Signature call;
  std::byte payload[kPayloadBytes];
};
static_assert(sizeof(Slot) == kCacheLineBytes);

class Board final : private Awaited {
 public:
  static constexpr std::size_t kCellsPerPair = 3;

  static std::size_t footprint(int ranks, const Settings& settings);

  // The lane is connected to all members.
  Board(Lane& lane, const Channel& channel, shm::Neighbourhood& neighbourhood, shm::Segment segment,
        const Settings& settings);

  int rank() const { return rank_; }
  int size() const { return size_; }
  std::size_t buffer_bytes() const { return sizes_.buffer_bytes; }
  std::size_t cell_bytes() const { return sizes_.cell_bytes; }
  // The round that this rank posted last.
  std::uint64_t round() const { return round_; }

  // One of the cells that `rank` has for `other`. All are its own again when a collective ends.
  std::byte* cell(int rank, int other, std::size_t turn) const {
    const auto pair = static_cast<std::size_t>(other > rank ? other - 1 : other);
    return buffers_of(rank) + kBufferCount * buffer_bytes() +
           (pair * kCellsPerPair + turn % kCellsPerPair) * cell_bytes();
  }

  // The call that the coming rounds belong to.
  void begin(const Signature& call, Residence residence) {
    call_ = call;
    residence_ = residence;
  }
  // Whether every rank proposes something else for the call, before its first round. The ranks that do not
  // propose know nothing of this, and pay nothing. All must then post that round.
  Result<bool> propose();
  // Begins the next round, once its slot, and its buffer if the payload needs one, are free.
  Status post(Bytes payload, Flow flow = Flow::kBothWays);
  // The same in steps, for a payload that is written in place.
  Status make_room(std::size_t size_bytes);
  std::byte* own_payload(std::size_t size_bytes) const {
    return size_bytes <= Slot::kPayloadBytes ? slot(rank_, round_ + 1).payload : buffer(rank_);
  }
  void copy_in(std::byte* to, Bytes from, Flow flow) {
    writers_[static_cast<std::size_t>(flow)](to, from.data(), from.size());
  }
  void publish(Slot::Flags flags = {});

  // Each rank starts with a different one, so that they do not all read from one core at once.
  template <class Visit>
  void for_each_other(Visit visit) const {
    for (int distance = 1; distance < size_; ++distance) {
      const int other = rank_ + distance;
      visit(other < size_ ? other : other - size_);
    }
  }
  // Two for each rank, for the call that is running.
  std::span<std::size_t> progress_counters() { return progress_counters_; }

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
  Status compare_call_of(int rank) const {
    return slot(rank, round_).call == call_ ? Status() : disagreement(rank);
  }
  Status await_call_of(int rank) {
    WEFT_TRY(await(rank, round_));
    return compare_call_of(rank);
  }
  // Waits for all ranks' last round, and compares their calls and their residences.
  Status compare_calls();
  Residence residence_of(int rank) const { return slot(rank, round_).residence; }
  bool are_all_on_host() const { return !residences_differ_ && residence_ == Residence::kHost; }
  Slot::Flags flags_of(int rank) const { return slot(rank, round_).flags; }

  // What a rank posted in the last round.
  const std::byte* payload(int rank, std::size_t size_bytes) const {
    return size_bytes <= Slot::kPayloadBytes ? slot(rank, round_).payload : buffer(rank);
  }
  // Every rank calls it after a round with payloads, whether it posted or read any or not.
  void release_payloads(std::size_t size_bytes) {
    if (size_bytes > Slot::kPayloadBytes) {
      buffer_free_from_[buffer_turn_++ % kBufferCount] = round_ + 1;
    }
  }

  // For something else that depends on all members.
  Status wait_until(FunctionRef<bool()> done);

  // The ranks no longer count alike after a failure, so it ends the waits of all.
  void publish_failure(const Status& failure);
  Status published_failure() const;

 private:
  static constexpr std::size_t kSlotCount = 16;
  static constexpr std::size_t kSlotAreaBytes = 4 * kKiB;
  static constexpr std::size_t kBufferCount = 4;
  static constexpr int kNobody = -1;

  struct FailureNote;

  struct Sizes {
    Sizes(int ranks, const Settings& settings);

    std::size_t buffer_bytes;
    std::size_t cell_bytes;
    std::size_t part_bytes;
  };

  FailureNote& failure_note() const;
  std::byte* part_of(int rank) const { return parts_ + static_cast<std::size_t>(rank) * sizes_.part_bytes; }
  Slot& slot(int rank, std::uint64_t round) const {
    return reinterpret_cast<Slot*>(part_of(rank))[round % kSlotCount];
  }
  // The last round before which the rank has proposed. It is released by that rank, and acquired by the
  // others.
  std::atomic<std::uint64_t>& proposal(int rank) const {
    return *reinterpret_cast<std::atomic<std::uint64_t>*>(part_of(rank) + kSlotCount * sizeof(Slot));
  }
  std::byte* buffers_of(int rank) const { return part_of(rank) + kSlotAreaBytes; }
  std::byte* buffer(int rank) const {
    // Two ranks swap buffers with each lap, so that each writes the lines that it read last and still holds.
    const int holder = size_ == 2 ? rank ^ static_cast<int>(buffer_turn_ / kBufferCount % 2) : rank;
    return buffers_of(holder) + buffer_turn_ % kBufferCount * buffer_bytes();
  }
  bool has_posted(int rank, std::uint64_t round) const {
    const std::uint32_t posted = slot(rank, round).round.load(std::memory_order_acquire);
    return static_cast<std::int32_t>(posted - static_cast<std::uint32_t>(round)) >= 0;
  }
  Status wait_for(int rank, std::uint64_t round);
  void ring_all() const;
  Status disagreement(int rank) const;

  std::string describe() const override;
  Status obstacle() override;

  Lane& lane_;
  const Group& group_;
  int rank_;
  int size_;
  shm::Segment segment_;
  std::byte* parts_;
  Sizes sizes_;
  std::vector<shm::Doorbell> doorbells_;  // of the others
  std::vector<std::size_t> progress_counters_;
  std::array<shm::PayloadWriter, 2> writers_;  // by flow

  std::uint64_t round_ = 0;
  std::uint64_t all_posted_ = 0;  // a round that every rank is known to have posted
  std::uint64_t buffer_turn_ = 0;
  std::array<std::uint64_t, kBufferCount> buffer_free_from_{};  // once all ranks have posted that round
  Signature call_;
  Residence residence_ = Residence::kHost;
  bool residences_differ_ = false;
  int awaited_rank_ = kNobody;
};

// Copies a piece of a result of `whole_bytes` into the program's memory.
[[gnu::always_inline]] inline void copy_out(std::byte* to, const std::byte* from, std::size_t size_bytes,
                                            std::size_t whole_bytes) {
  // Such a result leaves the caches anyway, so its lines need not be fetched first.
  constexpr std::size_t kLeastStreamedBytes = 8 * kMiB;
  if (whole_bytes < kLeastStreamedBytes) [[likely]] {
    copy_shared(to, from, size_bytes);
    return;
  }
  stream_bytes(to, from, size_bytes);
}

}  // namespace weft::coll
