#include "coll/team.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "coll/hierarchy.h"
#include "coll/node/node_collectives.h"
#include "coll/schedule/schedule_run.h"
#include "host/messaging/setup_collectives.h"

namespace weft::coll {
namespace {

// From here on, a round in which the root says where its data is costs nothing beside the data.
constexpr std::size_t kLargeBroadcastBytes = 64 * kKiB;

bool has_tuned_path(Collective::Kind kind) {
  return kind == Collective::Kind::kBarrier || kind == Collective::Kind::kBroadcast ||
         kind == Collective::Kind::kAllreduce;
}

int count_nodes(const PeerTable& peers, const Group& group) {
  std::unordered_set<NodeKey> nodes;
  for (const Peer member : group.members()) {
    nodes.insert(peers[member].node);
  }
  return static_cast<int>(nodes.size());
}

}  // namespace

Team::Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context)
    : resources_(resources),
      group_(std::move(group)),
      channel_{group_.get(), group_->rank_of(PeerTable::self()).value(), context},
      collective_channel_{group_.get(), channel_.rank, derive(context, 0)} {}

Team::~Team() = default;

Status Team::run_stage(const Collective& call, const Status& so_far) {
  if (!has_tuned_path(call.kind)) {
    return run_schedule(call, so_far);
  }
  if (route_ == Route::kUndecided) [[unlikely]] {
    route_ = choose_route();
  }
  switch (route_) {
    case Route::kSharedMemory: {
      if (call.kind == Collective::Kind::kBroadcast && call.output.size >= kLargeBroadcastBytes &&
          so_far.ok()) {
        return run_large_broadcast(call);
      }
      const Status status = so_far.ok() ? node_->run(call, last_path_) : so_far;
      return status.ok() ? Status() : break_down(status);
    }
    case Route::kHierarchy:
      last_path_ = call.on_host() ? "within nodes, then messages between them"
                                  : "within nodes, then messages between them, staged through the host";
      return hierarchy_->run(call);
    case Route::kBroken:
      return breakdown_;
    default:
      return run_schedule(call, so_far);
  }
}

// Messages go from GPU to GPU, where the board would take the data through the host.
Status Team::run_large_broadcast(const Collective& call) {
  Result<bool> by_messages = node_->root_is_off_host(call);
  if (by_messages.ok() && *by_messages) {
    return run_schedule(call, {});
  }
  const Status status = by_messages.ok() ? node_->run(call, last_path_) : by_messages.status();
  return status.ok() ? Status() : break_down(status);
}

Status Team::run_schedule(const Collective& call, const Status& so_far) {
  if (!blocking_run_) {
    blocking_run_ = std::make_unique<ScheduleRun>(resources_.messenger, collective_channel_);
  }
  last_path_ = blocking_run_->start(call, next_tag(), so_far);
  return resources_.messenger.lane().wait(*blocking_run_);
}

std::unique_ptr<Request> Team::start(const Collective& call) {
  auto run = std::make_unique<ScheduleRun>(resources_.messenger, collective_channel_);
  last_path_ = run->start(call, next_tag(), {});
  return run;
}

Team::Route Team::choose_route() {
  const int nodes = count_nodes(resources_.messenger.lane().peers(), *group_);
  if (nodes == size()) {
    return Route::kMessages;
  }
  if (nodes > 1) {
    hierarchy_ = std::make_unique<Hierarchy>(resources_, collective_channel_);
    return Route::kHierarchy;
  }
  if (resources_.neighbourhood == nullptr) {
    return Route::kMessages;
  }
  Result<std::unique_ptr<NodeCollectives>> node =
      NodeCollectives::set_up(resources_, collective_channel_, next_tag());
  if (!node.ok()) {
    breakdown_ = node.status();
    return Route::kBroken;
  }
  node_ = std::move(*node);
  return node_ ? Route::kSharedMemory : Route::kMessages;
}

Status Team::break_down(const Status& failure) {
  node_->publish_failure(failure);
  route_ = Route::kBroken;
  breakdown_ = failure;
  return failure;
}

int Team::next_tag() {
  return static_cast<int>(tags_++ & std::numeric_limits<int>::max());
}

ContextId Team::next_child_context() {
  return derive(channel_.context, ++children_);
}

std::unique_ptr<Team> Team::duplicate() {
  return subteam(group_);
}

// Disjoint teams can share a context, since no message passes between them.
std::unique_ptr<Team> Team::subteam(std::shared_ptr<const Group> group) {
  const ContextId context = next_child_context();
  if (!group->rank_of(PeerTable::self())) {
    return nullptr;
  }
  return std::make_unique<Team>(resources_, std::move(group), context);
}

Result<std::unique_ptr<Team>> Team::split(std::optional<std::int64_t> colour, int key) {
  struct Choice {
    std::int64_t colour;
    std::int32_t key;
    std::int32_t takes_part;
  };
  const Choice mine{colour.value_or(0), key, colour ? 1 : 0};
  Result<std::vector<Choice>> choices =
      setup_allgather(resources_.messenger, collective_channel_, next_tag(), mine);
  WEFT_TRY(choices.status());

  const auto choice_of = [&](int rank) { return (*choices)[static_cast<std::size_t>(rank)]; };
  std::vector<int> ranks;
  for (int rank = 0; colour && rank < size(); ++rank) {
    if (choice_of(rank).takes_part != 0 && choice_of(rank).colour == *colour) {
      ranks.push_back(rank);
    }
  }
  std::stable_sort(ranks.begin(), ranks.end(),
                   [&](int left, int right) { return choice_of(left).key < choice_of(right).key; });
  return subteam(std::make_shared<const Group>(group_->subset(ranks)));
}

}  // namespace weft::coll
