#pragma once

#include <cuda.h>

#include <atomic>
#include <bitset>
#include <cstdint>

#include "tests/gpusim/common/machine.h"

namespace weft::gpusim {

// The object lasts for ever; a reset or cuCtxDestroy makes it inactive.
struct Context {
  CUdevice device = 0;
  bool is_active = false;
  int references = 0;
  std::uint64_t id = 0;  // new with each activation
  unsigned flags = 0;
  std::bitset<kMostDevices> enabled_peers;
  std::atomic<CUresult> fault = CUDA_SUCCESS;  // a kernel's fault fails all later work until a reset

  CUcontext handle() { return reinterpret_cast<CUcontext>(this); }
  void require_healthy() const;
};

Context& primary_context(CUdevice device);

// Fails the call if the thread has a context that has had a fault.
void require_no_fault();

// Fails the call unless the thread has a context that is active and has had no fault.
Context& current_context();

}  // namespace weft::gpusim
