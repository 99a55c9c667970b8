#pragma once

#include "coll/gpu/stream/carrier.h"
#include "coll/nccl/link.h"
#include "device/stream/cuda_scheduler.h"

namespace weft::coll::nccl {

constexpr std::string_view kPath = "NCCL";

// Hands a team's stream-ordered collectives to NCCL. Each process is one rank.
class Delegate final : public gpu::Carrier {
 public:
  // The scheduler and the team outlive it.
  Delegate(std::shared_ptr<Service> service, device::stream::CudaScheduler& scheduler, Team& team)
      : service_(std::move(service)), scheduler_(scheduler), team_(team) {}

  // Whether NCCL is to run the call, which is the same in all ranks. It waits for the others at the first
  // call that is meant for NCCL, and at each such call that has blocks.
  Result<bool> takes(const Collective& call, const gpu::Venue& venue);

  bool fits(const Collective& call) const override;
  Result<std::string_view> enqueue(std::span<const Collective> images,
                                   std::span<const gpu::Venue> venues) override;

 private:
  Status open(const device::Context& context, bool is_asked_for);
  Status check_rules_hold_for(const device::Context& context);
  bool is_on_gpu(const Collective& call, const gpu::Venue& venue);
  Status launch_beside(const gpu::Venue& venue, std::shared_ptr<device::stream::KernelWork> work);

  std::shared_ptr<Service> service_;
  device::stream::CudaScheduler& scheduler_;
  Team& team_;
  bool is_undecided_ = true;
  bool rules_hold_ = false;
  std::shared_ptr<Link> link_;
  Status breakdown_;
};

}  // namespace weft::coll::nccl
