#include "coll/hierarchy.h"

#include <unordered_map>

#include "coll/staging.h"

namespace weft::coll {

Hierarchy::Hierarchy(TeamResources& resources, const Channel& channel)
    : lane_(resources.messenger.lane()), rank_(channel.rank) {
  std::unordered_map<NodeKey, Place> next_places;
  std::vector<Peer> neighbours;
  std::vector<Peer> leaders;
  for (const Peer member : channel.group->members()) {
    const NodeKey node = lane_.peers()[member].node;
    const auto [next, is_leader] = next_places.try_emplace(node, Place{static_cast<int>(leaders.size()), 0});
    places_.push_back(next->second);
    ++next->second.local_rank;
    if (is_leader) {
      leaders.push_back(member);
    }
    if (node == lane_.card().node) {
      neighbours.push_back(member);
    }
  }
  node_ = std::make_unique<Team>(resources, std::make_shared<const Group>(std::move(neighbours)),
                                 derive(channel.context, 0));
  if (node_->rank() == 0) {
    leaders_ = std::make_unique<Team>(resources, std::make_shared<const Group>(std::move(leaders)),
                                      derive(channel.context, 1));
  }
}

Status Hierarchy::run(const Collective& call) {
  if (call.on_host()) {
    return run_on_host(call, {});
  }
  return run_staged(lane_, call, rank_, [&](const Collective& staged, const Status& so_far) {
    return run_on_host(staged, so_far);
  });
}

// Every stage runs even after a failure, and so passes it on.
Status Hierarchy::run_on_host(const Collective& call, const Status& so_far) {
  const Collective from_leader{.kind = Collective::Kind::kBroadcast, .output = call.output};
  if (call.kind != Collective::Kind::kBroadcast) {
    Collective in_place = call;
    in_place.input = call.output;
    return node_->run_stage(from_leader, among_leaders(in_place, node_->run_stage(call, so_far)));
  }

  const Place root = places_[static_cast<std::size_t>(call.root)];
  Collective across = call;
  across.root = root.node;
  if (root.node != places_[static_cast<std::size_t>(rank_)].node) {
    return node_->run_stage(from_leader, among_leaders(across, so_far));
  }
  Collective within = call;
  within.root = root.local_rank;
  return among_leaders(across, node_->run_stage(within, so_far));
}

Status Hierarchy::among_leaders(const Collective& call, const Status& so_far) {
  return leaders_ ? leaders_->run_stage(call, so_far) : so_far;
}

}  // namespace weft::coll
