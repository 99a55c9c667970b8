#include "device/stream/mover.h"

#include <algorithm>
#include <atomic>

#include "device/stream/segments.h"
#include "host/layout/cursor.h"
#include "host/layout/pack.h"

namespace weft::device::stream {
namespace {

// Between two GPU buffers, where no slot limits it.
constexpr std::size_t kMostPieceBytes = 1024 * kMiB;

Spot moved_on(Spot spot, std::size_t size_bytes) {
  spot.offset += size_bytes;
  return spot;
}

Spot in_space(Spot spot, MemorySpace& space) {
  spot.view.space = &space;
  return spot;
}

std::size_t misalignment_of(const Spot& spot) {
  return reinterpret_cast<std::uintptr_t>(Cursor(spot.view, spot.offset).peek(1).first) % kVectorBytes;
}

}  // namespace

bool Mover::Block::is_asking() const {
  return std::atomic_ref(mailbox->asked).load(std::memory_order_acquire) > orders;
}

void Mover::Block::order(std::uint8_t slot, std::size_t segments) {
  const std::uint64_t word =
      ++orders << kOrderNumberShift | std::uint64_t{slot} << kOrderSlotShift | segments;
  std::atomic_ref(mailbox->order).store(word, std::memory_order_release);
}

Mover::Mover(Station& station, std::size_t size_bytes, const std::optional<Share>& source_share)
    : station_(station), sharing_(station, *this, source_share), grid_(station.take_grid(size_bytes)) {
  for (Mailbox& mailbox : std::span(grid_.mailboxes, grid_.blocks)) {
    const std::uint64_t last_order = std::atomic_ref(mailbox.order).load(std::memory_order_relaxed);
    blocks_.push_back({.mailbox = &mailbox, .orders = last_order >> kOrderNumberShift});
  }
}

void Mover::copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) {
  if (reaches(to) && reaches(from)) {
    jobs_.push_back({to, from, size_bytes, &completion});
  } else {
    // A plain buffer of this process, which may be on another GPU.
    CudaSpace& gpu = station_.space();
    gpu.copy(in_space(to, gpu), in_space(from, gpu), size_bytes, completion);
  }
}

bool Mover::reaches(const Spot& spot) const {
  const auto* other = dynamic_cast<const Mover*>(spot.view.space);
  return spot.view.on_host() || (other != nullptr && &other->station_ == &station_);
}

bool Mover::has_arrived() const {
  return std::any_of(blocks_.begin(), blocks_.end(), [](const Block& block) { return block.is_asking(); });
}

bool Mover::advance() {
  if (jobs_.empty()) {
    return false;
  }
  if (!fault_.ok()) [[unlikely]] {
    return complete_jobs();
  }
  bool happened = false;
  for (Block& block : blocks_) {
    if (!block.is_asking()) {
      continue;
    }
    if (block.piece) {
      retire(block);
      happened = true;
    }
    const auto job = std::find_if(jobs_.begin(), jobs_.end(),
                                  [](const Job& each) { return each.issued_bytes != each.size_bytes; });
    if (job != jobs_.end() && station_.has_slot()) {
      issue(*job, block);
      happened = true;
    }
  }
  return complete_jobs() || happened;
}

void Mover::issue(Job& job, Block& block) {
  const Spot to = moved_on(job.to, job.issued_bytes);
  const Spot from = moved_on(job.from, job.issued_bytes);
  const Slot slot = station_.take_slot();
  std::size_t most_bytes = station_.slot_bytes();
  if (!to.view.on_host() && !from.view.on_host()) {
    most_bytes = std::clamp(round_up(job.size_bytes / blocks_.size() + 1, kKiB), most_bytes, kMostPieceBytes);
  }
  most_bytes = std::min(most_bytes, job.size_bytes - job.issued_bytes);

  // Aligned like the GPU's side, so that the kernel can copy whole vectors.
  std::byte* const staged = slot.data + misalignment_of(to.view.on_host() ? from : to);
  const Spot stage{Buffer{staged, most_bytes}};
  const Segmentation written = write_segments(slot.segments, to.view.on_host() ? stage : to,
                                              from.view.on_host() ? stage : from, most_bytes);
  if (from.view.on_host()) {
    pack(from.view, from.offset, {staged, written.size_bytes});
  }
  block.piece = {&job, slot, to.offset, staged, written.size_bytes};
  job.issued_bytes += written.size_bytes;
  block.order(slot.index, written.segments);
}

void Mover::retire(Block& block) {
  const Piece piece = *std::exchange(block.piece, std::nullopt);
  if (piece.job->to.view.on_host()) {
    unpack(piece.job->to.view, piece.to_offset, {piece.staged, piece.size_bytes});
  }
  piece.job->copied_bytes += piece.size_bytes;
  station_.give_back(piece.slot);
}

bool Mover::complete_jobs() {
  bool completed = false;
  while (!jobs_.empty() && (jobs_.front().copied_bytes == jobs_.front().size_bytes || !fault_.ok())) {
    // The completion may start another copy.
    Completion& completion = *jobs_.front().completion;
    jobs_.pop_front();
    completion.complete(fault_);
    completed = true;
  }
  return completed;
}

bool Mover::dismiss() {
  // Work that has failed may have left copies behind.
  if (!jobs_.empty()) {
    return false;
  }
  if (!fault_.ok()) {
    return true;
  }
  bool all_have_left = true;
  for (Block& block : blocks_) {
    if (!block.is_dismissed && block.is_asking()) {
      block.order(0, 0);
      block.is_dismissed = true;
    }
    all_have_left = all_have_left && block.is_dismissed;
  }
  for (Block& block : blocks_) {
    block.is_dismissed = block.is_dismissed && !all_have_left;
  }
  return all_have_left;
}

}  // namespace weft::device::stream
