#pragma once

#include <span>
#include <string>

#include "device/driver.h"
#include "device/stream/notepad.h"

namespace weft::device::stream {

// A stream-ordered call that the GPU does by itself, and the host only watches. It holds all that it needs
// but the buffers.
class KernelWork {
 public:
  struct Needs {
    // Work of one owner runs in the order issued.
    const void* owner = nullptr;
    // Multiprocessors. Work of different owners runs side by side only while it fits WEFT_GPU_BLOCKS.
    int blocks = 1;
    std::size_t notepads = 1;
    // Whether its kernels set `has_ended` in every notepad. If not, the stream does so after them. A
    // graph needs neither.
    bool tells_its_end = false;
  };

  KernelWork() = default;
  KernelWork(const KernelWork&) = delete;
  KernelWork& operator=(const KernelWork&) = delete;
  // It may run inside progress, and so never waits.
  virtual ~KernelWork() = default;

  // Such as "allreduce".
  virtual std::string describe() const = 0;
  virtual Needs needs() const = 0;

  // It gets its notepads before the launch, and none after the last poll().
  virtual void set_notepads(std::span<Notepad* const> /*notepads*/, bool /*is_captured*/) {}
  // Once, with the stream's context current and without the lane's lock.
  virtual Status launch(CUstream stream) = 0;
  // About once a millisecond, also before launch() has returned. It ends the kernels' waits for ranks that
  // have gone, and gives each failure once. It never waits.
  virtual Status poll() = 0;
  // Weft is finalizing. What runs must end, and a graph's later launches must do no harm. It may wait for
  // the work's own kernels.
  virtual void close() = 0;
};

}  // namespace weft::device::stream
