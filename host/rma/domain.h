#pragma once

#include <cstddef>

#include "host/engine/completion.h"
#include "host/memory/memory_space.h"
#include "host/rma/access.h"

namespace weft::rma {

// The most bytes of a target that one part of an update covers.
constexpr std::size_t kMostUpdateBytes = 256 * kKiB;

// The atomic domain of memory that is not the host's: the one device that carries out all its updates. It
// lasts as long as its space. Handlers may make every call.
class Domain {
 public:
  // One part of an atomic access, in whole elements. Each buffer is empty, on the host, or the front of one
  // half of the scratch.
  struct Work {
    Effect effect;
    Spot target;
    std::size_t size_bytes = 0;  // from 1 to kMostUpdateBytes
    Buffer operand;
    Buffer previous;
  };

  virtual MemorySpace& space() = 0;

  // Updates take effect in the order of the calls. The caller keeps the layout alive. `completion` completes
  // during the lane's progress.
  virtual void update(const Work& work, Completion& completion) = 0;

  // Two halves of kMostUpdateBytes on the device; null while all are taken.
  virtual std::byte* take_scratch() = 0;
  virtual void give_back(std::byte* scratch) = 0;

 protected:
  ~Domain() = default;
};

// Null for the host.
inline MemorySpace* space_of(Domain* domain) {
  return domain == nullptr ? nullptr : &domain->space();
}

// The domain of memory that is to be in a window; null for the host. It may allocate on the device.
inline Result<Domain*> find_domain(const Buffer& memory) {
  if (memory.on_host()) {
    return nullptr;
  }
  return memory.space->atomic_domain(memory);
}

}  // namespace weft::rma
