#pragma once

#include <list>
#include <set>
#include <string>

#include "coll/gpu/workspace.h"
#include "device/stream/cuda_scheduler.h"

namespace weft::coll::gpu {

// What the GPU collectives of all teams of a lane share. All that it refers to outlives it.
class Commons {
 public:
  Commons(Lane& lane, device::CudaSpace& space, device::stream::CudaScheduler& scheduler,
          const Settings& settings)
      : lane_(lane),
        space_(space),
        scheduler_(scheduler),
        settings_(settings),
        limits_(Limits::from(settings)) {}

  Lane& lane() const { return lane_; }
  device::CudaSpace& space() const { return space_; }
  device::stream::CudaScheduler& scheduler() const { return scheduler_; }
  const Settings& settings() const { return settings_; }
  const Limits& limits() const { return limits_; }

  Workspace& workspace_in(const device::Context& context);
  void note_once(const std::string& note);
  // Says once for each cause why a call is no kernel. Messages keep all but a reduction's data on the GPUs.
  void explain_staging(const Collective& call, const std::string& cause);

 private:
  Lane& lane_;
  device::CudaSpace& space_;
  device::stream::CudaScheduler& scheduler_;
  const Settings& settings_;
  Limits limits_;
  std::list<Workspace> workspaces_;
  std::set<std::string> notes_;
};

}  // namespace weft::coll::gpu
