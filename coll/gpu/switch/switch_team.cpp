#include "coll/gpu/switch/switch_team.h"

#include "coll/gpu/switch/operation.h"

namespace weft::coll::gpu {
namespace {

SwitchArguments::Kind kind_of(const Collective& call) {
  using enum SwitchArguments::Kind;
  if (call.kind == Collective::Kind::kAllgather) {
    return kAllgather;
  }
  return call.kind == Collective::Kind::kAllreduce ? kAllreduce : kReduceScatter;
}

}  // namespace

SwitchTeam::~SwitchTeam() {
  if (area_ != nullptr) {
    area_->abandon();
  }
}

Status SwitchTeam::open(NodeRanks& ranks, Workspace& workspace, const Scratch& scratch) {
  const device::Context& context = workspace.context();
  area_ = std::make_unique<MulticastArea>(context.driver(), context.ordinal(), ranks.size(), 2 * box_bytes_);
  Result<std::string> refusal = set_up_switch(ranks, workspace, scratch, *area_);
  WEFT_TRY(refusal.status());
  refusal_ = std::move(*refusal);
  if (!refusal_.empty()) {
    release();
    sharing_.mapper().close_now();
  }
  return {};
}

SwitchArguments SwitchTeam::arguments_for(const Collective& call) const {
  SwitchArguments area{.own = boxes_at(area_->own()), .all = boxes_at(area_->all()), .kind = kind_of(call)};
  if (const auto operation = switch_operation(call.combination.reduction, call.combination.narrow)) {
    area.operation = *operation;
  }
  return area;
}

void SwitchTeam::release() {
  if (area_ != nullptr) {
    sharing_.mapper().dispose(std::move(area_));
  }
}

SwitchArguments::Boxes SwitchTeam::boxes_at(CUdeviceptr start) const {
  return {.inbox = reinterpret_cast<Vector*>(start), .outbox = reinterpret_cast<Vector*>(start + box_bytes_)};
}

}  // namespace weft::coll::gpu
