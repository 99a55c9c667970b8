// The GPU's side of mailbox.h.

#include "device/stream/mailbox.h"
#include "device/system_scope.cuh"

namespace weft::device::stream {
namespace {

// The threads that share a segment.
struct Crew {
  std::uint32_t member;
  std::uint32_t size;
};

template <class Word>
__device__ void copy_words(const Segment& segment, Crew crew) {
  constexpr std::uint32_t kLoadsInFlight = 4;  // the source is a microsecond away

  const std::uint32_t run_words = segment.run_bytes / sizeof(Word);
  const std::uint32_t words = run_words * segment.count;
  const auto offset_of = [&](std::uint32_t word, std::int64_t stride) {
    return word / run_words * stride + static_cast<std::int64_t>(word % run_words * sizeof(Word));
  };
  for (std::uint32_t first = crew.member; first < words; first += kLoadsInFlight * crew.size) {
    Word loaded[kLoadsInFlight] = {};
#pragma unroll
    for (std::uint32_t step = 0; step < kLoadsInFlight; ++step) {
      if (const std::uint32_t word = first + step * crew.size; word < words) {
        loaded[step] = *reinterpret_cast<const Word*>(segment.from + offset_of(word, segment.from_stride));
      }
    }
#pragma unroll
    for (std::uint32_t step = 0; step < kLoadsInFlight; ++step) {
      if (const std::uint32_t word = first + step * crew.size; word < words) {
        *reinterpret_cast<Word*>(segment.to + offset_of(word, segment.to_stride)) = loaded[step];
      }
    }
  }
}

__device__ void copy_segment(Segment segment, Crew crew) {
  const std::uint64_t bits = reinterpret_cast<std::uint64_t>(segment.to) |
                             reinterpret_cast<std::uint64_t>(segment.from) | segment.to_stride |
                             segment.from_stride | segment.run_bytes;
  if (bits % sizeof(uint4) == 0) {
    copy_words<uint4>(segment, crew);
  } else if (bits % sizeof(std::uint64_t) == 0) {
    copy_words<std::uint64_t>(segment, crew);
  } else if (bits % sizeof(std::uint32_t) == 0) {
    copy_words<std::uint32_t>(segment, crew);
  } else {
    copy_words<std::uint8_t>(segment, crew);
  }
}

__device__ void copy_segments(const Segment* pinned, std::uint32_t count) {
  __shared__ Segment segments[kSlotSegments];
  for (std::uint32_t index = threadIdx.x; index < count; index += blockDim.x) {
    segments[index] = pinned[index];
  }
  __syncthreads();
  // Many segments are short ones, which a warp each serves better.
  const std::uint32_t crew_size = count * kWarpThreads >= blockDim.x ? kWarpThreads : blockDim.x;
  for (std::uint32_t index = threadIdx.x / crew_size; index < count; index += blockDim.x / crew_size) {
    copy_segment(segments[index], {threadIdx.x % crew_size, crew_size});
  }
}

// Zero tells the block to leave.
__device__ std::uint64_t ask_for_order(Mailbox& mailbox, std::uint64_t number) {
  store_release(&mailbox.asked, number);
  std::uint64_t order = 0;
  do {
    order = load_acquire(&mailbox.order);
  } while (order >> kOrderNumberShift < number);
  return order >> kOrderNumberShift == number ? order : 0;
}

}  // namespace

extern "C" __global__ void __launch_bounds__(kMostThreads, 1)
    weft_stream_operation(Mailbox* mailboxes, const Segment* slot_segments) {
  __shared__ std::uint64_t order;
  Mailbox& mailbox = mailboxes[blockIdx.x];
  std::uint64_t number = threadIdx.x == 0 ? load_acquire(&mailbox.asked) : 0;
  while (true) {
    if (threadIdx.x == 0) {
      order = ask_for_order(mailbox, ++number);
    }
    __syncthreads();
    const auto segments = static_cast<std::uint16_t>(order);
    const auto slot = static_cast<std::uint8_t>(order >> kOrderSlotShift);
    if (segments == 0) {
      return;
    }
    copy_segments(slot_segments + slot * kSlotSegments, segments);
    __syncthreads();
  }
}

}  // namespace weft::device::stream
