#include "coll/meeting.h"

#include <algorithm>

#include "coll/introductions.h"
#include "host/messaging/setup_collectives.h"
#include "host/watch/watch.h"

namespace weft::coll {
namespace {

constexpr int kMeetingTag = 0;

// What a leader tells the other, and then its own team, before the list of members.
struct Side {
  ContextId context{};
  std::int32_t size = 0;
  std::int32_t is_first = 0;
};

ProcessId id_of(TeamResources& resources, Peer peer) {
  return resources.messenger.lane().peers()[peer].process;
}

std::vector<ProcessId> ids_of(TeamResources& resources, const Group& group) {
  std::vector<ProcessId> ids;
  for (const Peer member : group.members()) {
    ids.push_back(id_of(resources, member));
  }
  return ids;
}

ContextId make_up_context(TeamResources& resources) {
  const auto self = static_cast<std::uint64_t>(id_of(resources, PeerTable::self()));
  return derive(ContextId{self}, ++resources.contexts_made_up);
}

Channel meeting_channel(TeamResources& resources, const Group& group, Venue venue, std::string_view who) {
  ContextId place = derive(venue.place, hash_text(who));
  for (const ProcessId member : ids_of(resources, group)) {
    place = derive(place, static_cast<std::uint64_t>(member));
  }
  return {&group, group.rank_of(PeerTable::self()).value(), place, venue.failure};
}

Group pair_of(TeamResources& resources, Peer other) {
  const bool is_first = id_of(resources, PeerTable::self()) < id_of(resources, other);
  return Group(is_first ? std::vector{PeerTable::self(), other} : std::vector{other, PeerTable::self()});
}

// Gives the other side's size and members, and the first side's context.
Status meet_leader(Team& local, const Channel& channel, Side& side, std::vector<ProcessId>& members) {
  TeamResources& resources = local.resources();
  const bool is_first = channel.rank == 0;
  const std::size_t other = is_first ? 1 : 0;

  const Side mine{make_up_context(resources), local.size()};
  Result<std::vector<Side>> sides = setup_allgather(resources.messenger, channel, kMeetingTag, mine);
  WEFT_TRY(sides.status());
  side = {sides->front().context, (*sides)[other].size, is_first ? 1 : 0};

  std::vector<ProcessId> ours = ids_of(resources, *local.group());
  ours.resize(static_cast<std::size_t>(std::max(mine.size, side.size)));
  std::vector<ProcessId> both(2 * ours.size());
  WEFT_TRY(setup_allgather(resources.messenger, channel, kMeetingTag, std::as_bytes(std::span(ours)),
                           std::as_writable_bytes(std::span(both))));
  const auto theirs = std::span(both).subspan(other * ours.size(), static_cast<std::size_t>(side.size));
  members.assign(theirs.begin(), theirs.end());
  return {};
}

template <class T>
Status spread(Team& team, int leader, std::span<T> values, const Status& so_far) {
  const Buffer bytes = Buffer::host(std::as_writable_bytes(values));
  return team.run_by_messages({.kind = Collective::Kind::kBroadcast, .output = bytes, .root = leader},
                              so_far);
}

}  // namespace

Result<std::unique_ptr<Team>> form_team(TeamResources& resources, std::shared_ptr<const Group> group,
                                        Venue venue) {
  const Channel channel = meeting_channel(resources, *group, venue, "members");
  Result<std::vector<ContextId>> contexts =
      setup_allgather(resources.messenger, channel, kMeetingTag, make_up_context(resources));
  WEFT_TRY(contexts.status());
  return std::make_unique<Team>(resources, std::move(group), contexts->front());
}

Result<std::unique_ptr<Bridge>> form_bridge(Team& local, int leader, Result<RemoteLeader> remote) {
  Side side;
  std::vector<ProcessId> ids;
  TeamResources& resources = local.resources();
  Status so_far = local.rank() == leader ? remote.status() : Status();
  Group pair;
  Channel leaders;
  if (local.rank() == leader && so_far.ok()) {
    pair = pair_of(resources, remote->peer);
    leaders = meeting_channel(resources, pair, remote->venue, "leaders");
    so_far = meet_leader(local, leaders, side, ids);
  }
  // Both broadcasts run even after a failure, which they pass on.
  so_far = spread(local, leader, std::span(&side, 1), so_far);
  ids.resize(so_far.ok() ? static_cast<std::size_t>(side.size) : 0);
  WEFT_TRY(spread(local, leader, std::span(ids), so_far));

  std::vector<Peer> members;
  members.reserve(ids.size());
  for (const ProcessId id : ids) {
    members.push_back(resources.messenger.lane().identify(id));
  }
  const Group others(std::move(members));
  const Group& first = side.is_first != 0 ? *local.group() : others;
  const Group& second = side.is_first != 0 ? others : *local.group();
  auto whole = std::make_shared<const Group>(first.merged_with(second));
  if (const int shared = first.size() + second.size() - whole->size(); shared != 0) {
    return error(Code::kInvalidArgument, "the two groups must be disjoint, but share ", shared, " processes");
  }

  watch::Watch::Holds holds;  // until the teams have their own
  const auto is_of_this_job = [&](Peer peer) {
    return same_job(id_of(resources, peer), id_of(resources, PeerTable::self()));
  };
  if (!std::ranges::all_of(whole->members(), is_of_this_job)) {
    WEFT_TRY(introduce_sides(local, leader, leaders));
    holds = resources.watch != nullptr ? resources.watch->tie_other_jobs(*whole) : holds;
  }
  return std::make_unique<Bridge>(std::make_unique<Team>(resources, std::move(whole), side.context),
                                  first.size());
}

}  // namespace weft::coll
