#pragma once

#include <cstddef>
#include <string_view>

#include "host/engine/completion.h"
#include "host/layout/view.h"

namespace weft {

class Sharing;
namespace rma {
class Domain;
}

// A place among the packed bytes of a view.
struct Spot {
  View view;
  std::size_t offset = 0;
  // The view lies in another process's memory, which Sharing::map() has opened for the other side of the
  // copy.
  bool is_mapped = false;
};

// The port to memory that the CPU cannot, or should not, touch: a GPU's.
class MemorySpace {
 public:
  virtual ~MemorySpace() = default;

  virtual std::string_view name() const = 0;

  // Sets up the calling thread's device now, if it has one. That may wait for kernels, which the first
  // transfer then need not.
  virtual void adopt_current_context() {}
  // Asked once for each buffer, at the front door.
  virtual bool owns(const void* address) = 0;
  // Whether two addresses in this space may belong to one view.
  virtual bool are_on_one_device(const void* /*one*/, const void* /*other*/) { return true; }

  // At least one side is in this space, and the other there or on the host. Both may have any layout, which
  // the caller keeps alive, and hold `size_bytes`, which is not zero. Copies are in no order. Handlers may
  // call this: it never waits. `completion` completes during the lane's progress, or before the call returns.
  virtual void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) = 0;

  // Copies as well, but holds the thread until the device has done it. It needs no progress and no peer, and
  // is for a caller that has promised to free the source and may not make progress.
  virtual Status read_now(std::span<std::byte> /*to*/, const Buffer& /*from*/) {
    return error(Code::kUnsupported, name(), " memory cannot be read at once");
  }

  // For memory that is to be in a window. This is set-up: it may allocate and load.
  virtual Result<rma::Domain*> atomic_domain(const Buffer& /*memory*/) {
    return error(Code::kUnsupported, "a window cannot be in ", name(), " memory");
  }

  // Null if all that leaves or enters this space has to pass through ordinary host memory.
  virtual Sharing* sharing() { return nullptr; }
};

}  // namespace weft
