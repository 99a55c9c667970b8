#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "host/layout/flat_layout.h"

namespace weft {

// `count` runs of `run_bytes`, `stride` apart.
struct Runs {
  std::byte* first = nullptr;
  std::size_t run_bytes = 0;
  std::size_t count = 0;
  std::int64_t stride = 0;

  std::size_t size_bytes() const { return count * run_bytes; }
};

// Walks a view in packed order. It only computes addresses, so the memory may be anywhere.
class Cursor {
 public:
  // Starts at packed byte `offset`, after one binary search for each level of the layout.
  explicit Cursor(const View& view, std::size_t offset = 0);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  std::size_t remaining() const { return remaining_; }

  // What comes next: at least one byte and at most `most_bytes`. Needs 0 < most_bytes <= remaining().
  Runs peek(std::size_t most_bytes) const {
    assert(most_bytes > 0 && most_bytes <= remaining_);
    const std::size_t unit_bytes = leaf_->unit_bytes;
    std::byte* const first = displace(unit_, static_cast<std::int64_t>(within_unit_));
    if (within_unit_ != 0 || most_bytes < unit_bytes) {
      return {first, std::min(unit_bytes - within_unit_, most_bytes), 1, 0};
    }
    const bool all_fit = units_left_ * unit_bytes <= most_bytes;
    return {first, unit_bytes, all_fit ? units_left_ : most_bytes / unit_bytes, leaf_->stride};
  }

  // Passes some or all of the bytes that peek() gave.
  void advance(std::size_t bytes) {
    remaining_ -= bytes;
    within_unit_ += bytes;
    if (remaining_ == 0 || within_unit_ < leaf_->unit_bytes) {
      return;
    }
    if (within_unit_ != units_left_ * leaf_->unit_bytes) {
      const std::size_t units = within_unit_ / leaf_->unit_bytes;
      unit_ = displace(unit_, static_cast<std::int64_t>(units) * leaf_->stride);
      units_left_ -= units;
      within_unit_ -= units * leaf_->unit_bytes;
    } else {
      enter_next_leaf();
    }
  }

  // Takes one run of at most `most_bytes`, which is empty only at the end.
  std::span<std::byte> next_run(std::size_t most_bytes = SIZE_MAX) {
    const std::size_t size = std::min({most_bytes, remaining_, leaf_->unit_bytes - within_unit_});
    std::byte* const first = displace(unit_, static_cast<std::int64_t>(within_unit_));
    advance(size);
    return {first, size};
  }

  // Calls `visit(Runs)` for the next `length` bytes, and passes them.
  template <class Visit>
  void consume(std::size_t length, Visit visit) {
    consume(length, visit, [](const Piece* piece, auto... /*rest*/) { return piece; });
  }
  // The same, but where a long list goes on, `take_leaves(piece, last, unit, most_bytes)` may take whole
  // pieces in place of `visit`. It leaves `last` and at least one of those bytes, and gives the piece at
  // which it has stopped.
  template <class Visit, class TakeLeaves>
  void consume(std::size_t length, Visit visit, TakeLeaves take_leaves) {
    const std::size_t end = remaining_ - length;
    while (remaining_ != end) {
      const bool has_taken = is_at_start_of_leaf() && offer_leaves(end, take_leaves);
      const Runs runs = peek(remaining_ - end);
      visit(runs);
      advance(runs.size_bytes());
      if (remaining_ != end && !has_taken && is_at_start_of_leaf() && !offer_leaves(end, take_leaves)) {
        consume_whole_leaves(end, visit);
      }
    }
  }

 private:
  // A list that is being walked, as one unit of `piece`.
  struct Frame {
    const Piece* piece;
    const Piece* child;
    const Piece* last_child;
    std::byte* unit;
    std::size_t units_left;  // with this one
  };

  void seek(std::byte* origin, std::size_t offset);
  void enter_next_leaf();
  bool is_at_start_of_leaf() const {
    return leaf_ != &whole_ && within_unit_ == 0 && units_left_ == leaf_->count;
  }
  template <class TakeLeaves>
  bool offer_leaves(std::size_t end, TakeLeaves& take_leaves);
  template <class Visit>
  void consume_whole_leaves(std::size_t end, Visit& visit);

  const Piece* leaf_ = &whole_;
  std::byte* unit_ = nullptr;
  std::size_t units_left_ = 0;
  std::size_t within_unit_ = 0;
  std::size_t remaining_;
  Piece whole_;  // all copies of the layout
  const Piece* pieces_ = nullptr;
  std::array<Frame, 8> frames_;
  std::vector<Frame> deep_frames_;  // used instead for a layout that is deeper
  Frame* frames_end_ = frames_.data();
};

inline void Cursor::enter_next_leaf() {
  Frame* frame = frames_end_ - 1;
  while (frame->child == frame->last_child && frame->units_left == 1) {
    --frame;
  }
  if (frame->child != frame->last_child) {
    ++frame->child;
  } else {
    frame->child = pieces_ + frame->piece->first_child;
    frame->unit = displace(frame->unit, frame->piece->stride);
    --frame->units_left;
  }
  const Piece* piece = frame->child;
  std::byte* const first = displace(frame->unit, piece->offset);
  while (!piece->is_leaf()) {
    const Piece* const child = pieces_ + piece->first_child;
    *++frame = {piece, child, child + piece->children - 1, first, piece->count};
    piece = child;
  }
  frames_end_ = frame + 1;
  leaf_ = piece;
  unit_ = first;
  units_left_ = piece->count;
  within_unit_ = 0;
}

// False if none was taken.
template <class TakeLeaves>
bool Cursor::offer_leaves(std::size_t end, TakeLeaves& take_leaves) {
  constexpr std::ptrdiff_t kLeastPieces = 4;

  Frame& frame = frames_end_[-1];
  if (frame.last_child - frame.child < kLeastPieces) {
    return false;
  }
  const Piece* stop = take_leaves(frame.child, frame.last_child, frame.unit, remaining_ - end);
  if (stop == frame.child) {
    return false;
  }
  remaining_ -= stop->packed_offset - frame.child->packed_offset;
  frame.child = stop - 1;
  enter_next_leaf();
  return true;
}

// The inner loop for structs and irregular lists. It works on copies of the state, since a visitor's stores
// of bytes could alias the members. It starts and stops at the start of a leaf of the innermost list.
template <class Visit>
void Cursor::consume_whole_leaves(std::size_t end, Visit& visit) {
  Frame frame = frames_end_[-1];
  const Piece* const first_child = pieces_ + frame.piece->first_child;
  const std::int64_t stride = frame.piece->stride;
  std::size_t wanted = remaining_ - end;
  while (true) {
    const Piece& leaf = *frame.child;
    const Runs runs{displace(frame.unit, leaf.offset), leaf.unit_bytes, leaf.count, leaf.stride};
    const bool ends_unit = frame.child == frame.last_child;
    const Piece* const next = ends_unit ? first_child : frame.child + 1;
    if (runs.size_bytes() >= wanted || !next->is_leaf() || (ends_unit && frame.units_left == 1)) {
      unit_ = runs.first;
      break;
    }
    visit(runs);
    wanted -= runs.size_bytes();
    frame.child = next;
    if (ends_unit) {
      frame.unit = displace(frame.unit, stride);
      --frame.units_left;
    }
  }
  frames_end_[-1] = frame;
  leaf_ = frame.child;
  units_left_ = leaf_->count;
  remaining_ = end + wanted;
}

// Where the packed byte at `offset` lies.
inline std::byte* first_byte(const View& view, std::size_t offset = 0) {
  return view.is_contiguous() ? view.origin + offset : Cursor(view, offset).peek(1).first;
}

}  // namespace weft
