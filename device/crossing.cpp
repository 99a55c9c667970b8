#include "device/crossing.h"

#include <algorithm>

namespace weft::device {

void Crossings::start(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) {
  Crossing& crossing = crossings_.emplace_front();
  crossing.owner = this;
  crossing.place = crossings_.begin();
  crossing.to = to;
  crossing.from = from;
  crossing.left_bytes = size_bytes;
  crossing.completion = &completion;
  crossing.piece.resize(std::min(size_bytes, piece_bytes_));
  crossing.copy_next();
}

void Crossings::Crossing::copy_next() {
  const std::size_t size_bytes = std::min(left_bytes, piece.size());
  const Spot between{Buffer::host(piece.data(), size_bytes)};
  owner->space_.copy(piece_is_full ? to : between, piece_is_full ? between : from, size_bytes, *this);
}

void Crossings::Crossing::complete(Status status) {
  if (piece_is_full) {
    const std::size_t size_bytes = std::min(left_bytes, piece.size());
    to.offset += size_bytes;
    from.offset += size_bytes;
    left_bytes -= size_bytes;
  }
  piece_is_full = !piece_is_full;
  if (status.ok() && left_bytes != 0) {
    copy_next();
    return;
  }
  Completion& outcome = *completion;
  owner->crossings_.erase(place);
  outcome.complete(std::move(status));
}

}  // namespace weft::device
