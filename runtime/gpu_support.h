#pragma once

#include <memory>

#include "coll/team.h"
#include "device/endpoint/gpu_side.h"
#include "host/memory/memory_space.h"
#include "host/settings/settings.h"
#include "host/stream/scheduler.h"

namespace weft::runtime {

// All are empty without a CUDA driver, or in a build without GPU support.
struct GpuSupport {
  std::unique_ptr<MemorySpace> space;
  coll::ResidentFactory make_resident;                  // borrows `space`
  std::unique_ptr<stream::Scheduler> streams;           // likewise
  std::unique_ptr<device::endpoint::GpuSides> kernels;  // likewise
  coll::StreamFactory make_stream_collectives;          // borrows `streams` too
};

// Creates no CUDA context. Both arguments outlive the result.
GpuSupport open_gpu_support(const Settings& settings, Lane& lane);

}  // namespace weft::runtime
