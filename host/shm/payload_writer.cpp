#include "host/shm/payload_writer.h"

#include <algorithm>
#include <chrono>

#include "host/base/cpu.h"

namespace weft::shm {

void PayloadWriter::copy_large(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  constexpr std::uint32_t kCopiesPerTrial = 32;

  if (++copies_ % kCopiesPerTrial == 0) {
    copy_as_trial(to, from, size_bytes);
  } else {
    (lead_of_streaming_ > 0 ? stream_bytes : kernels().copy)(to, from, size_bytes);
  }
}

void PayloadWriter::copy_as_trial(std::byte* to, const std::byte* from, std::size_t size_bytes) {
  using Clock = std::chrono::steady_clock;
  constexpr int kMostLead = 3;

  const auto time = [](auto copy) {
    const Clock::time_point start = Clock::now();
    copy();
    drain_stores();
    return Clock::now() - start;
  };
  const std::size_t half = size_bytes / (2 * kCacheLineBytes) * kCacheLineBytes;
  const auto plain = time([&] { kernels().copy(to, from, half); });
  const auto streamed = time([&] { stream_bytes(to + half, from + half, size_bytes - half); });
  // The margin stands for the reader, who must then fetch from memory.
  const bool streaming_won = streamed * 5 < plain * 4;
  lead_of_streaming_ = std::clamp(lead_of_streaming_ + (streaming_won ? 1 : -1), -kMostLead, kMostLead);
}

}  // namespace weft::shm
