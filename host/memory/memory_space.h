#pragma once

#include <cstdint>
#include <string_view>

#include "host/engine/completion.h"
#include "host/memory/buffer.h"

namespace weft {

// A memory space's own name for a queue of work.
enum class Stream : std::uintptr_t { kInternal = 0 };

// The port to memory that the CPU cannot, or should not, touch: a GPU's.
class MemorySpace {
 public:
  virtual ~MemorySpace() = default;

  virtual std::string_view name() const = 0;

  // Asked once for each buffer, at the front door.
  virtual bool owns(const void* address) = 0;

  // Each buffer is in this space or on the host, and the two have one size. Handlers may call this.
  // `completion` completes during the lane's progress, or before the call returns.
  virtual void copy(const Buffer& to, const Buffer& from, Stream stream, Completion& completion) = 0;
};

}  // namespace weft
