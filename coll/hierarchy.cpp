#include "coll/hierarchy.h"

#include "coll/schedule/ranks.h"
#include "coll/schedule/shape.h"
#include "coll/staging.h"

namespace weft::coll {

Hierarchy::Hierarchy(const Team& whole, ContextId context, const Placement& placement)
    : lane_(whole.resources().messenger.lane()),
      rank_(whole.rank()),
      placement_(placement),
      most_staged_bytes_(static_cast<std::size_t>(whole.resources().settings.gpu_packet_bytes)) {
  const auto team_of = [&](const std::vector<int>& ranks, std::uint64_t number) {
    return std::make_unique<Team>(whole, std::make_shared<const Group>(whole.group()->subset(ranks)),
                                  derive(context, number));
  };
  node_ = team_of(placement.neighbours_of(rank_), 0);
  if (node_->rank() == 0) {
    leaders_ = team_of(placement.first_ranks(), 1);
  }
}

// A rank that stages the whole call is one on the host to the others, so each may choose for itself.
Status Hierarchy::run(const Collective& call, const Status& so_far, std::string_view& path) {
  path = placement_.clients ? "within clients, then messages between their leaders"
                            : "within nodes, then messages between them";
  if (call.on_host()) {
    return run_stages(call, so_far);
  }
  path = "within nodes, then messages between them, staged through the host";
  if (call.size_bytes() <= most_staged_bytes_ || !is_resident(call) || node_->size() == 1) {
    return run_staged(lane_, call, rank_, [&](const Collective& staged, const Status& copied) {
      return run_stages(staged, so_far.ok() ? copied : so_far);
    });
  }
  Status status = run_stages(call, so_far);
  if (node_->last_path().starts_with("GPU kernel")) {
    path = "GPU kernels within nodes, then messages between them";
  }
  return status;
}

// Every stage runs even after a failure, and so passes it on.
Status Hierarchy::run_stages(const Collective& call, const Status& so_far) {
  const Collective from_leader{.kind = Collective::Kind::kBroadcast, .output = call.output};
  if (call.kind != Collective::Kind::kBroadcast) {
    Collective in_place = call;
    in_place.input = call.output;
    return node_->run_stage(from_leader, among_leaders(in_place, node_->run_stage(call, so_far)));
  }

  Collective across = call;
  across.root = placement_.node_at(call.root);
  if (across.root != placement_.node_at(rank_)) {
    return node_->run_stage(from_leader, among_leaders(across, so_far));
  }
  Collective within = call;
  within.root = Ranks::listed(placement_.neighbours_of(rank_), call.root).self();
  return among_leaders(across, node_->run_stage(within, so_far));
}

Status Hierarchy::among_leaders(const Collective& call, const Status& so_far) {
  return leaders_ ? leaders_->run_stage(call, so_far) : so_far;
}

}  // namespace weft::coll
