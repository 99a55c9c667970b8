#pragma once

#include <map>
#include <vector>

#include "device/context.h"

namespace weft::device {

// An allocation as another process can open it. A freed address comes back, but never with the same id.
struct Export {
  CUipcMemHandle handle{};
  CUdeviceptr base = 0;
  std::uint64_t size_bytes = 0;
  std::uint64_t buffer_id = 0;

  bool overlaps(const Export& other) const {
    return base < other.base + other.size_bytes && other.base < base + size_bytes;
  }
};

// The allocations that this process has offered to its neighbours.
class Exports {
 public:
  // The allocation that holds all of the range, if it is one that CUDA IPC covers.
  Result<Export> find_or_make(const Context& context, const void* address, std::size_t size_bytes);
  // Those that the program has freed, each once. CUDA does not tell, so they are looked for now and then.
  std::vector<Export> take_freed() { return std::exchange(freed_, {}); }

 private:
  void look_for_freed(const Driver& driver);

  std::map<std::uint64_t, Export> by_id_;
  std::vector<Export> freed_;
  std::size_t bytes_since_look_ = 0;
};

}  // namespace weft::device
