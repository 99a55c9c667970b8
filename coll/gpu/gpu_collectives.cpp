#include "coll/gpu/gpu_collectives.h"

#include <algorithm>
#include <array>
#include <list>
#include <set>

#include "coll/gpu/connection.h"
#include "device/cuda_space.h"

namespace weft::coll::gpu {
namespace {

// No name means that the call is staged through the host.
using Path = std::optional<std::string_view>;

// What all teams of a lane share.
struct Commons {
  device::CudaSpace& space;
  Limits limits;
  int max_teams = 0;
  std::list<Workspace> workspaces;
  std::set<std::string> notes;

  Workspace& workspace_in(const device::Context& context) {
    for (Workspace& workspace : workspaces) {
      if (&workspace.context() == &context) {
        return workspace;
      }
    }
    return workspaces.emplace_back(context, max_teams);
  }
};

class GpuCollectives final : public ResidentCollectives {
 public:
  GpuCollectives(std::shared_ptr<Commons> commons, NodeRanks& ranks)
      : commons_(std::move(commons)), ranks_(ranks) {}

  Result<Path> allreduce(const Collective& call) override {
    if (ranks_.size() > kMaxRanks) {
      return stage(concat("the kernels take at most ", kMaxRanks, " ranks"));
    }
    if (!call.combination.is_plain() || !has_kernel(call.combination.reduction)) {
      return Path();
    }
    // Any rank may have moved to another GPU, or reset its own, since the last call.
    const device::Context* context = context_of(call);
    const auto mine = reinterpret_cast<ContextName>(context);
    ContextNames names{};
    const std::span<ContextName> all = std::span(names).first(ranks_.size());
    WEFT_TRY(ranks_.exchange(bytes_of(mine), std::as_writable_bytes(all)));
    if (context == nullptr || std::find(all.begin(), all.end(), ContextName{0}) != all.end()) {
      return Path();
    }
    if (names != connected_) {
      connection_.emplace(ranks_, commons_->workspace_in(*context), *commons_->space.sharing(),
                          commons_->limits);
      WEFT_TRY(connection_->open());
      connected_ = names;
    }
    if (!connection_->refusal().empty()) {
      return stage(connection_->refusal());
    }
    Result<std::string_view> path = connection_->allreduce(call);
    WEFT_TRY(path.status());
    return Path(*path);
  }

 private:
  // Within a process it stands for one life of one context.
  using ContextName = std::uintptr_t;
  using ContextNames = std::array<ContextName, kMaxRanks>;

  // Null unless one kernel can reach both buffers. The staged path reports what is wrong with a buffer.
  const device::Context* context_of(const Collective& call) const {
    Result<const device::Context*> input = commons_->space.context_of(call.input.data);
    Result<const device::Context*> output = commons_->space.context_of(call.output.data);
    return input.ok() && output.ok() && *input == *output ? *input : nullptr;
  }

  Path stage(const std::string& cause) const {
    if (ranks_.rank() == 0 && commons_->notes.insert(cause).second) {
      report(concat("allreduce on GPU buffers goes through the host: ", cause));
    }
    return {};
  }

  std::shared_ptr<Commons> commons_;
  NodeRanks& ranks_;
  ContextNames connected_{};
  std::optional<Connection> connection_;
};

}  // namespace

ResidentFactory resident_factory(device::CudaSpace& space, const Settings& settings) {
  auto commons = std::make_shared<Commons>(Commons{
      .space = space, .limits = Limits::from(settings), .max_teams = static_cast<int>(settings.gpu_teams)});
  return [commons](NodeRanks& ranks) { return std::make_unique<GpuCollectives>(commons, ranks); };
}

}  // namespace weft::coll::gpu
