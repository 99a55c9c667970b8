#pragma once

#include "coll/gpu/stream/carrier.h"
#include "coll/gpu/stream/collective_kernel.h"

namespace weft::coll::gpu {

// Weft's kernels among the ranks of one node: a call is one launch on each GPU.
class NodeKernels final : public Carrier {
 public:
  // The images stay on the GPUs of these venues.
  NodeKernels(std::shared_ptr<Commons> commons, MessageRanks processes, std::span<const Venue> venues,
              std::vector<int> counts);

  // Collective. With a refusal, which is the same in all ranks, it is of no further use.
  Status open();
  const Connection& connection() const { return link_->connection; }
  void name_ranks(std::vector<int> names) { link_->names = std::move(names); }

  bool fits(const Collective& call) const override {
    return has_kernel(call) || call.kind == Collective::Kind::kBarrier;
  }
  Status check_venues(std::span<const Venue> venues) const override;
  Result<std::string_view> enqueue(std::span<const Collective> images,
                                   std::span<const Venue> venues) override;
  // As for Connection::prepare_bundle().
  Result<std::string_view> enqueue_bundle(std::span<const Collective* const> calls, const Venue& venue);

  // ---- enqueue() for one image, in two halves. No other call comes between them.

  Result<std::shared_ptr<CollectiveKernel>> prepare(const Collective& call, std::size_t largest_bytes,
                                                    std::string_view description);
  Status launch(const std::shared_ptr<CollectiveKernel>& kernel, const Venue& venue);

 private:
  std::shared_ptr<StreamLink> link_;
};

}  // namespace weft::coll::gpu
