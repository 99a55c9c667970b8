#pragma once

#include <cstdint>
#include <optional>

#include "host/base/function_ref.h"

namespace weft::ucx {

// What the module asks of the CUDA driver, through whoever has loaded it. Nothing here creates a context.
class CudaCalls {
 public:
  struct Allocation {
    std::uintptr_t start = 0;
    std::size_t size_bytes = 0;
    std::uint64_t id = 0;  // never repeats within a process
    void* context = nullptr;

    std::uintptr_t end() const { return start + size_bytes; }
  };

  virtual ~CudaCalls() = default;

  // Empty for managed, pool and virtual memory, and for the host's.
  virtual std::optional<Allocation> find_allocation(const void* address) const = 0;
  // False for another process's memory and for a module's variable.
  virtual bool can_export(const Allocation& allocation) const = 0;

  // Lets `action` wait for streams and allocate while a thread captures a graph.
  virtual void despite_captures(FunctionRef<void()> action) const = 0;
  // Hides the thread's contexts from `action`.
  virtual void without_context(FunctionRef<void()> action) const = 0;
};

}  // namespace weft::ucx
