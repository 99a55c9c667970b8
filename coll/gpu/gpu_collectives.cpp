#include "coll/gpu/gpu_collectives.h"

#include <algorithm>

#include "coll/gpu/arrangement.h"
#include "coll/gpu/connection.h"
#include "device/cuda_space.h"
#include "host/layout/cursor.h"

namespace weft::coll::gpu {
namespace {

// No name means that no kernel has run.
using Path = std::optional<std::string_view>;

class GpuCollectives final : public ResidentCollectives {
 public:
  GpuCollectives(std::shared_ptr<Commons> commons, NodeRanks& ranks)
      : commons_(std::move(commons)), ranks_(ranks), offers_(ranks.size()) {}

  Result<Path> run(const Collective& call) override {
    // Any rank may have moved to another GPU, or reset its own, since the last call.
    const device::Context* context = context_of(call);
    const Offer mine{reinterpret_cast<ContextName>(context), largest_part_bytes(call, ranks_.size())};
    WEFT_TRY(ranks_.exchange(bytes_of(mine), std::as_writable_bytes(std::span(offers_))));
    if (context == nullptr || std::ranges::count(offers_, ContextName{0}, &Offer::context) != 0) {
      return Path();
    }
    if (!std::ranges::equal(offers_, connected_, {}, &Offer::context, &Offer::context)) {
      connection_.emplace(commons_, ranks_, std::span(&context, 1), std::vector(offers_.size(), 1));
      WEFT_TRY(connection_->open(Connection::Use::kBlockingCalls));
      connected_ = offers_;
    }
    if (!connection_->refusal().empty()) {
      if (ranks_.rank() == 0) {
        commons_->explain_staging(call, connection_->refusal());
      }
      return Path();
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
      Result<const device::Context*> context = commons_->space().context_of(address);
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

  std::shared_ptr<Commons> commons_;
  NodeRanks& ranks_;
  std::vector<Offer> offers_;
  std::vector<Offer> connected_;
  std::optional<Connection> connection_;
};

}  // namespace

ResidentFactory resident_factory(std::shared_ptr<Commons> commons) {
  return [commons = std::move(commons)](NodeRanks& ranks) {
    return std::make_unique<GpuCollectives>(commons, ranks);
  };
}

}  // namespace weft::coll::gpu
