#pragma once

#include "host/kernels/kernels.h"

namespace weft::shm {

// Copies payloads into memory that one neighbour read last and will read next.
//
// If the two cores share a cache, plain stores are best. If not, each store must first fetch its line from
// the other core, and streaming stores, which go straight to memory, are over twice as fast. A virtual
// machine hides which is the case, and it can change, so a payload now and then is written half in each way,
// against the clock.
class PayloadWriter {
 public:
  void operator()(std::byte* to, const std::byte* from, std::size_t size_bytes) {
    if (size_bytes < kLeastStreamedBytes) [[likely]] {
      copy_shared(to, from, size_bytes);
    } else {
      copy_large(to, from, size_bytes);
    }
  }

 private:
  static constexpr std::size_t kLeastStreamedBytes = 4 * kKiB;

  void copy_large(std::byte* to, const std::byte* from, std::size_t size_bytes);
  void copy_as_trial(std::byte* to, const std::byte* from, std::size_t size_bytes);

  std::uint32_t copies_ = 0;
  int lead_of_streaming_ = 0;  // trials won less trials lost, within bounds
};

}  // namespace weft::shm
