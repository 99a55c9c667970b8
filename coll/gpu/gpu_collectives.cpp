#include "coll/gpu/gpu_collectives.h"

#include <algorithm>
#include <list>
#include <set>

#include "coll/gpu/arrangement.h"
#include "coll/gpu/connection.h"
#include "device/cuda_space.h"
#include "host/layout/cursor.h"

namespace weft::coll::gpu {
namespace {

// No name means that no kernel has run.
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
      : commons_(std::move(commons)), ranks_(ranks), offers_(ranks.size()) {}

  Result<Path> run(const Collective& call) override {
    // Any rank may have moved to another GPU, or reset its own, since the last call.
    const device::Context* context = context_of(call);
    const Offer mine{reinterpret_cast<ContextName>(context), largest_part_bytes(call, ranks_.size())};
    WEFT_TRY(ranks_.exchange(bytes_of(mine), std::as_writable_bytes(std::span(offers_))));
    if (ranks_.size() > kMaxRanks) {
      return decline(call, concat("the kernels take at most ", kMaxRanks, " ranks"));
    }
    if (context == nullptr || std::ranges::count(offers_, ContextName{0}, &Offer::context) != 0) {
      return Path();
    }
    if (!std::ranges::equal(offers_, connected_, {}, &Offer::context, &Offer::context)) {
      connection_.emplace(ranks_, commons_->workspace_in(*context), *commons_->space.sharing(),
                          commons_->limits);
      WEFT_TRY(connection_->open());
      connected_ = offers_;
    }
    if (!connection_->refusal().empty()) {
      return decline(call, connection_->refusal());
    }
    Result<std::string_view> path =
        connection_->run(call, std::ranges::max(offers_, {}, &Offer::largest_bytes).largest_bytes);
    WEFT_TRY(path.status());
    return Path(*path);
  }

 private:
  // Within a process it stands for one life of one context.
  using ContextName = std::uintptr_t;

  struct Offer {
    ContextName context = 0;
    std::size_t largest_bytes = 0;
  };

  // Null unless one kernel can reach all the data. The other paths report what is wrong with a buffer.
  const device::Context* context_of(const Collective& call) const {
    const device::Context* common = nullptr;
    const auto is_there = [&](const void* address) {
      Result<const device::Context*> context = commons_->space.context_of(address);
      common = context.ok() && (common == nullptr || common == *context) ? *context : nullptr;
      return common != nullptr;
    };
    const auto is_reached = [&](const View& view) {
      const std::optional<Part> part = part_of(view);
      return view.size == 0 || (part && is_there(part->data) &&
                                (part->run_bytes == 0 || is_there(first_byte(view, view.size - 1))));
    };
    return call.all_data(is_reached) ? common : nullptr;
  }

  // Messages keep the data of the other calls on the GPUs.
  Path decline(const Collective& call, const std::string& cause) const {
    if (reduces(call.kind) && ranks_.rank() == 0 && commons_->notes.insert(cause).second) {
      report(concat(name_of(call.kind), " on GPU buffers goes through the host: ", cause));
    }
    return {};
  }

  std::shared_ptr<Commons> commons_;
  NodeRanks& ranks_;
  std::vector<Offer> offers_;
  std::vector<Offer> connected_;
  std::optional<Connection> connection_;
};

}  // namespace

ResidentFactory resident_factory(device::CudaSpace& space, const Settings& settings) {
  auto commons = std::make_shared<Commons>(Commons{
      .space = space, .limits = Limits::from(settings), .max_teams = static_cast<int>(settings.gpu_teams)});
  return [commons](NodeRanks& ranks) { return std::make_unique<GpuCollectives>(commons, ranks); };
}

}  // namespace weft::coll::gpu
