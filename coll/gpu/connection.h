#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coll/gpu/workspace.h"
#include "coll/resident.h"
#include "device/cuda_sharing.h"

namespace weft::coll::gpu {

// The ranks of a team, each in one context, with each other's scratch mapped.
class Connection {
 public:
  Connection(NodeRanks& ranks, Workspace& workspace, device::CudaSharing& sharing, const Limits& limits)
      : ranks_(ranks),
        workspace_(workspace),
        sharing_(sharing),
        context_(workspace.context()),
        limits_(limits) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { release(); }

  // Collective. If any rank cannot take part, all ranks succeed and have the same refusal.
  Status open();
  // Why kernels cannot be used, or nothing.
  const std::string& refusal() const { return refusal_; }

  // Collective. `largest_bytes` is the most that any rank has for another. Gives the name of the path.
  Result<std::string_view> run(const Collective& call, std::size_t largest_bytes);

 private:
  // What a rank tells the others after each stage of the set-up.
  struct Report {
    CUipcMemHandle scratch{};
    CUuuid gpu{};
    int multiprocessors = 0;
    char failure[400] = {};
  };
  static_assert(sizeof(Report) <= NodeRanks::kMaxExchangeBytes);

  Status prepare_scratch();
  Status map_peers();
  Status write_trial();
  Status read_trial();
  Status share_outcome(const Status& outcome);

  Status run_on_stream(FunctionRef<Status(CUstream)> enqueue);
  void release();

  NodeRanks& ranks_;
  Workspace& workspace_;
  device::CudaSharing& sharing_;
  const device::Context& context_;
  Limits limits_;

  std::vector<Report> reports_;
  std::string refusal_;
  std::unique_ptr<Scratch> scratch_;
  bool peers_may_be_writing_ = false;  // stays set after a failure
  std::vector<device::Owned<CUdeviceptr>> mappings_;
  std::optional<Planner> planner_;
  bool shares_a_gpu_ = false;
  KernelArguments arguments_;  // what all calls have in common
  std::uint64_t calls_ = 0;
};

}  // namespace weft::coll::gpu
