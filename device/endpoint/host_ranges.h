#pragma once

#include <list>
#include <span>
#include <vector>

#include "device/context.h"
#include "host/engine/lane.h"

namespace weft::device::endpoint {

// The host memory that this process has registered with CUDA for kernels. CUDA refuses to register a byte
// twice, so windows that overlap share ranges. Calls are made under the lane's lock.
class HostRanges {
 public:
  struct Range {
    const Context* context = nullptr;
    std::span<std::byte> memory;
    int users = 0;  // none while it is being registered or unregistered
  };
  using Holds = std::vector<std::list<Range>::iterator>;

  explicit HostRanges(Lane& lane) : lane_(lane) {}

  // The memory's address for kernels, or null if they cannot reach all of it. It may wait, and adds to
  // `holds` either way. What the program has pinned itself is left as it is.
  std::byte* reach(const Context& context, std::span<std::byte> memory, Holds& holds);

  // The three steps of giving ranges up. The first keeps only those that have no other user. The second is
  // for a thread without the lane's lock.
  static void let_go(Holds& holds);
  static void unregister(const Holds& holds);
  void erase(const Holds& holds);

 private:
  // Gives how many bytes at the front of `memory` are now pinned as one piece; 0 for a failure.
  std::size_t pin_front(const Context& context, std::span<std::byte> memory, Holds& holds);

  Lane& lane_;
  std::list<Range> ranges_;
};

}  // namespace weft::device::endpoint
