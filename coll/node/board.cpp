#include "coll/node/board.h"

#include <algorithm>
#include <bit>

#include "coll/resident.h"
#include "host/base/cpu.h"
#include "host/kernels/kernels.h"

namespace weft::coll {

struct alignas(4096) Board::FailureNote {
  std::atomic<bool> claimed;
  std::atomic<Code> code;  // released by the rank that claimed the note, after the text
  std::array<char, 1024> text;
};

// A quarter of a rank's scratch is buffers, the rest cells.
Board::Sizes::Sizes(int ranks, const Settings& settings) {
  // Larger cells would no longer stay in the second-level cache, beside the user's data.
  constexpr std::size_t kMostCellBytes = 32 * kKiB;

  const auto scratch_bytes = static_cast<std::size_t>(settings.shm_team_bytes);
  const std::size_t cells = static_cast<std::size_t>(ranks - 1) * kCellsPerPair;
  buffer_bytes = std::max(std::bit_floor(scratch_bytes / 4 / kBufferCount), NodeRanks::kMaxExchangeBytes);
  cell_bytes = std::clamp(std::bit_floor(scratch_bytes * 3 / 4 / cells), kCacheLineBytes, kMostCellBytes);
  // Whole pages, so that each part lies in the memory next to its rank.
  part_bytes = round_up(kSlotAreaBytes + kBufferCount * buffer_bytes + cells * cell_bytes, 4 * kKiB);
}

std::size_t Board::footprint(int ranks, const Settings& settings) {
  return sizeof(FailureNote) + static_cast<std::size_t>(ranks) * Sizes(ranks, settings).part_bytes;
}

Board::Board(Lane& lane, const Channel& channel, shm::Neighbourhood& neighbourhood, shm::Segment segment,
             const Settings& settings)
    : lane_(lane),
      group_(*channel.group),
      rank_(channel.rank),
      size_(channel.size()),
      segment_(std::move(segment)),
      parts_(segment_.data() + sizeof(FailureNote)),
      sizes_(size_, settings),
      progress_counters_(2 * static_cast<std::size_t>(size_)) {
  for (const Peer member : group_.members()) {
    if (member != PeerTable::self()) {
      doorbells_.push_back(neighbourhood.doorbell(member));
    }
  }
}

Board::FailureNote& Board::failure_note() const {
  return *reinterpret_cast<FailureNote*>(segment_.data());
}

[[gnu::flatten]] Status Board::post(Bytes payload, Flow flow) {
  WEFT_TRY(make_room(payload.size()));
  copy_in(own_payload(payload.size()), payload, flow);
  publish();
  return {};
}

// A rank can only go on to a later proposal if this one has failed, since it needs the others' next round.
Result<bool> Board::propose() {
  const std::uint64_t next = round_ + 1;
  proposal(rank_).store(next, std::memory_order_release);
  ring_all();
  for (int rank = 0; rank < size_; ++rank) {
    const auto has_proposed = [&] { return proposal(rank).load(std::memory_order_acquire) == next; };
    awaited_rank_ = rank;
    WEFT_TRY(lane_.wait_until(*this, [&] { return has_proposed() || has_posted(rank, next); }));
    if (!has_proposed()) {
      return false;
    }
  }
  return true;
}

Status Board::make_room(std::size_t size_bytes) {
  if (all_posted_ + kSlotCount < round_ + 2) {
    // Half a turn at once, so that one look at the others serves several rounds.
    WEFT_TRY(await_all(round_ + 2 - kSlotCount / 2));
  }
  const std::uint64_t free_from = buffer_free_from_[buffer_turn_ % kBufferCount];
  return size_bytes > Slot::kPayloadBytes && all_posted_ < free_from ? await_all(free_from) : Status();
}

void Board::publish(Slot::Flags flags) {
  constexpr std::uint64_t kRoundsPerProgress = 4;

  Slot& mine = slot(rank_, round_ + 1);
  mine.flags = flags;
  mine.residence = residence_;
  mine.call = call_;
  mine.round.store(static_cast<std::uint32_t>(++round_), std::memory_order_release);
  ring_all();
  // A rank that always comes last never waits, but its pending messages must still advance.
  if (round_ % kRoundsPerProgress == 0) {
    lane_.progress();
  }
}

Status Board::compare_calls() {
  WEFT_TRY(await_all(round_));
  prefetch_for_writing(&slot(rank_, round_ + 1));  // the others hold it from its last turn
  residences_differ_ = false;
  for (int rank = 0; rank < size_; ++rank) {
    if (rank != rank_) {
      WEFT_TRY(compare_call_of(rank));
      residences_differ_ |= slot(rank, round_).residence != residence_;
    }
  }
  return {};
}

Status Board::wait_for(int rank, std::uint64_t round) {
  awaited_rank_ = rank;
  return lane_.wait_until(*this, [&] { return has_posted(rank, round); });
}

Status Board::wait_until(FunctionRef<bool()> done) {
  awaited_rank_ = kNobody;
  return lane_.wait_until(*this, done);
}

void Board::publish_failure(const Status& failure) {
  FailureNote& note = failure_note();
  if (!note.claimed.exchange(true, std::memory_order_relaxed)) {
    failure.message().copy(note.text.data(), note.text.size() - 1);
    note.code.store(failure.code(), std::memory_order_release);
  }
  ring_all();
}

void Board::ring_all() const {
  for (const shm::Doorbell& doorbell : doorbells_) {
    doorbell.ring();
  }
}

Status Board::disagreement(int rank) const {
  return error(Code::kMismatch, "ranks disagree: rank ", rank_, " called ", call_.describe(), ", but rank ",
               rank, " called ", slot(rank, round_).call.describe());
}

std::string Board::describe() const {
  return concat(call_.describe(),
                awaited_rank_ == kNobody ? "" : concat(", waiting for rank ", awaited_rank_));
}

Status Board::published_failure() const {
  const FailureNote& note = failure_note();
  const Code code = note.code.load(std::memory_order_acquire);
  return code == Code::kOk ? Status() : Status(code, note.text.data());
}

Status Board::obstacle() {
  WEFT_TRY(published_failure());
  if (!lane_.saw_departure()) {
    return {};
  }
  for (const Peer member : group_.members()) {
    WEFT_TRY(lane_.peers().death(member));
  }
  // Any other member may have finalized after doing its part.
  return awaited_rank_ == kNobody ? Status() : lane_.peers().departure(group_[awaited_rank_]);
}

}  // namespace weft::coll
