#pragma once

#include <span>

#include "device/stream/mailbox.h"
#include "host/memory/memory_space.h"

namespace weft::device::stream {

struct Segmentation {
  std::size_t segments = 0;
  std::size_t size_bytes = 0;
};

// Describes a copy of `size_bytes`, or of as many of them as `room` has segments for.
Segmentation write_segments(std::span<Segment> room, const Spot& to, const Spot& from,
                            std::size_t size_bytes);

}  // namespace weft::device::stream
