#include "device/stream/segments.h"

#include "host/layout/cursor.h"

namespace weft::device::stream {
namespace {

// The front of `runs`, in runs that are no longer than its own.
Runs cut(const Runs& runs, std::size_t run_bytes) {
  if (run_bytes == runs.run_bytes) {
    return runs;
  }
  return {runs.first, run_bytes, runs.run_bytes / run_bytes, static_cast<std::int64_t>(run_bytes)};
}

// The kernel copies a segment in words of one size. So a long run gives up its ragged ends.
std::size_t first_part_bytes(const std::byte* start, std::size_t run_bytes) {
  constexpr std::size_t kLongRunBytes = 512;

  if (run_bytes < kLongRunBytes) {
    return run_bytes;
  }
  const std::size_t misalignment = reinterpret_cast<std::uintptr_t>(start) % kVectorBytes;
  return misalignment != 0 ? kVectorBytes - misalignment : run_bytes - run_bytes % kVectorBytes;
}

Segment common_front(const Runs& to_runs, const Runs& from_runs) {
  const std::size_t run_bytes = std::min(to_runs.run_bytes, from_runs.run_bytes);
  const Runs to = cut(to_runs, run_bytes);
  const Runs from = cut(from_runs, run_bytes);
  const auto count = static_cast<std::uint32_t>(std::min(to.count, from.count));
  if (count == 1) {
    return {to.first, from.first, 0, 0, static_cast<std::uint32_t>(first_part_bytes(to.first, run_bytes)), 1};
  }
  return {to.first, from.first, to.stride, from.stride, static_cast<std::uint32_t>(run_bytes), count};
}

}  // namespace

Segmentation write_segments(std::span<Segment> room, const Spot& to, const Spot& from,
                            std::size_t size_bytes) {
  Cursor writer(to.view, to.offset);
  Cursor reader(from.view, from.offset);
  Segmentation written;
  while (written.segments != room.size() && written.size_bytes != size_bytes) {
    const std::size_t left_bytes = size_bytes - written.size_bytes;
    const Segment segment = common_front(writer.peek(left_bytes), reader.peek(left_bytes));
    const std::size_t segment_bytes = std::size_t{segment.run_bytes} * segment.count;
    room[written.segments++] = segment;
    written.size_bytes += segment_bytes;
    writer.advance(segment_bytes);
    reader.advance(segment_bytes);
  }
  return written;
}

}  // namespace weft::device::stream
