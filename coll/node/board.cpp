#include "coll/node/board.h"

#include <algorithm>
#include <array>

namespace weft::coll {

struct alignas(4096) Board::FailureNote {
  std::atomic<bool> claimed;
  std::atomic<Code> code;  // released by the rank that claimed the note, after the text
  std::array<char, 1024> text;
};

std::size_t Board::buffer_bytes_for(int ranks, const Settings& settings) {
  const std::size_t unit = static_cast<std::size_t>(ranks) * kCacheLineBytes;
  return std::max(static_cast<std::size_t>(settings.shm_team_bytes) / kBufferCount / unit * unit,
                  round_up(kKiB / 2, unit));
}

std::size_t Board::part_bytes_for(int ranks, const Settings& settings) {
  // Whole pages, so that each part lies in the memory next to its rank.
  return round_up(kSlotCount * sizeof(Slot) + kBufferCount * buffer_bytes_for(ranks, settings), 4 * kKiB);
}

std::size_t Board::footprint(int ranks, const Settings& settings) {
  return sizeof(FailureNote) + static_cast<std::size_t>(ranks) * part_bytes_for(ranks, settings);
}

Board::Board(Lane& lane, const Channel& channel, shm::Neighbourhood& neighbourhood, shm::Segment segment,
             const Settings& settings)
    : lane_(lane),
      group_(*channel.group),
      rank_(channel.rank),
      size_(channel.size()),
      segment_(std::move(segment)),
      parts_(segment_.data() + sizeof(FailureNote)),
      part_bytes_(part_bytes_for(size_, settings)),
      buffer_bytes_(buffer_bytes_for(size_, settings)) {
  for (const Peer member : group_.members()) {
    if (member != PeerTable::self()) {
      doorbells_.push_back(neighbourhood.doorbell(member));
    }
  }
}

Board::FailureNote& Board::failure_note() const {
  return *reinterpret_cast<FailureNote*>(segment_.data());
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

Status Board::obstacle() {
  const FailureNote& note = failure_note();
  if (const Code code = note.code.load(std::memory_order_acquire); code != Code::kOk) {
    return {code, note.text.data()};
  }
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
