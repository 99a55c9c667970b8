#pragma once

#include <memory>
#include <vector>

#include "coll/gpu/workspace.h"

namespace weft::test {

// Several ranks in one process and on one GPU, each with a stream and a share of the multiprocessors. Unlike
// processes they run side by side, so one card is enough for the kernels to wait for each other.
class LocalTeam {
 public:
  // In the current context.
  LocalTeam(int ranks, const coll::gpu::Limits& limits);

  int size() const { return static_cast<int>(scratch_.size()); }
  coll::gpu::Plan plan(std::size_t size_bytes) const { return planner_.plan(allreduce(), size_bytes); }

  // Queues one rank's whole allreduce.
  void launch(int rank, const std::byte* input, std::byte* output, std::size_t size_bytes,
              Reduction reduction);
  // Waits for all that is queued. Past a time limit it aborts the kernels and throws.
  void wait();
  void abort();
  // Of the rank's last call.
  Status take_fault(int rank);
  // As if every rank had finished this many calls.
  void set_calls(std::uint32_t calls);
  bool packets_are_wiped() const;

 private:
  static coll::Collective allreduce() { return {.kind = coll::Collective::Kind::kAllreduce}; }

  std::unique_ptr<device::Driver> driver_;
  std::unique_ptr<device::Context> context_;
  coll::gpu::Planner planner_;
  coll::gpu::Workspace workspace_;
  std::vector<std::unique_ptr<coll::gpu::Scratch>> scratch_;
  coll::gpu::KernelArguments arguments_;
  std::vector<coll::gpu::KernelArguments> last_calls_;  // by rank
};

// Call it before any other CUDA call. Streams that shared a hardware queue would wait for each other.
void start_cuda_for_local_teams();

coll::gpu::Limits default_limits(std::optional<coll::gpu::Algorithm> forced = std::nullopt);

}  // namespace weft::test
