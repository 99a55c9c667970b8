// A stream-ordered call launches one kernel, which holds up its stream and copies what the host tells it to.
// Nothing else could: while it runs, a first launch, a free or a single hardware queue may stall all other
// work on the GPU, and every call of the driver.
//
//   a block                                     the host
//   asked = n          ----------------------->  the stream has come this far: starts the work
//                      <-----------------------  order = {n, slot, segments}
//   copies the slot's segments
//   asked = n + 1      ----------------------->  that piece is done
//                      <-----------------------  order = {n + 1}, with no segments, once the work has ended
//   leaves
//
// Each block has its own mailbox in pinned memory and waits for no other, so they need not be resident
// together. The count goes on from launch to launch, which lets a graph replay the same arguments.

#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::device::stream {

constexpr unsigned int kMostBlocks = 8;
constexpr unsigned int kMostThreads = 512;
constexpr unsigned int kWarpThreads = 32;
constexpr unsigned int kSlotSegments = 256;
constexpr std::size_t kVectorBytes = 16;

// `count` runs of bytes. All of them together are less than 2 GiB.
struct Segment {
  std::byte* to;
  const std::byte* from;
  std::int64_t to_stride;
  std::int64_t from_stride;
  std::uint32_t run_bytes;
  std::uint32_t count;
};

// Each word has one writer, who releases it to the other side's acquire.
struct Mailbox {
  alignas(64) std::uint64_t asked;
  alignas(64) std::uint64_t order;
};

// An order is one word: 40 bits of number, 8 of slot, and 16 that count the segments.
constexpr int kOrderNumberShift = 24;
constexpr int kOrderSlotShift = 16;
// A block also leaves at an order with a later number than it asked for. So this one ends all launches.
constexpr std::uint64_t kLastOrder = ~std::uint64_t{0};

}  // namespace weft::device::stream
