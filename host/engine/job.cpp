#include "host/engine/job.h"

#include <algorithm>
#include <map>

#include "host/base/system.h"
#include "host/messaging/setup_collectives.h"

namespace weft {
namespace {

enum : int { kJoinTag, kLeaveTag };
constexpr std::string_view kCardKey = "card";

// A machine, and a pretend node of it.
struct Place {
  int machine = 0;
  std::uint64_t part = 0;

  bool operator==(const Place&) const = default;
};

// Without the launcher's help, every rank has to read every other's identity.
Result<std::vector<int>> find_machines(Bootstrap& bootstrap) {
  if (std::optional<std::vector<int>> placement = bootstrap.placement()) {
    return *placement;
  }
  WEFT_TRY(bootstrap.publish("machine", machine_identity()));
  WEFT_TRY(bootstrap.fence());
  std::map<std::string, int> first_ranks;
  std::vector<int> machines;
  for (int rank = 0; rank < bootstrap.size(); ++rank) {
    Result<std::string> identity = bootstrap.look_up(rank, "machine");
    WEFT_TRY(identity.status());
    machines.push_back(first_ranks.try_emplace(*identity, rank).first->second);
  }
  return machines;
}

std::vector<Place> divide_machines(const std::vector<int>& machines, const Settings& settings) {
  const auto per_node =
      static_cast<std::uint64_t>(settings.transport == Settings::kUcxOnly ? 1 : settings.ranks_per_node);
  std::map<int, std::uint64_t> ranks_so_far;
  std::vector<Place> places;
  for (const int machine : machines) {
    const std::uint64_t local_rank = ranks_so_far[machine]++;
    places.push_back({machine, per_node == 0 ? 0 : local_rank / per_node});
  }
  return places;
}

NodeKey node_key(const std::string& job_name, const Place& place) {
  return NodeKey{
      hash_combine(hash_combine(hash_text(job_name), static_cast<std::uint64_t>(place.machine)), place.part)};
}

Status open_lane(Lane& lane, Bootstrap& bootstrap, const std::vector<Place>& places, const Settings& settings,
                 const TransportMakers& makers) {
  const Place here = places[static_cast<std::size_t>(bootstrap.rank())];
  const auto ranks_on_machine = static_cast<int>(std::count_if(
      places.begin(), places.end(), [&](Place place) { return place.machine == here.machine; }));
  lane.idler().expect_ranks(ranks_on_machine);
  if (settings.service_thread == Settings::kServiceOff) {
    lane.forbid_service_thread();
  }

  Result<std::unique_ptr<Transport>> near = makers.near();
  WEFT_TRY(near.status());
  Result<std::unique_ptr<Transport>> far = std::unique_ptr<Transport>();
  if (std::count(places.begin(), places.end(), here) != bootstrap.size()) {
    far = makers.far(ranks_on_machine == bootstrap.size());
    WEFT_TRY(far.status());
  }

  const ProcessId self = lane.peers()[PeerTable::self()].process;
  const auto directory = [&bootstrap, self](ProcessId process) -> Result<std::string> {
    if (!same_job(process, self)) {
      return error(Code::kInvalidArgument, "it was never introduced");
    }
    return bootstrap.look_up(rank_in_job(process), kCardKey);
  };
  lane.open({.process = self,
             .node = node_key(bootstrap.job_name(), here),
             .locale = hash_combine(hash_text(machine_identity()), here.part),
             .agreed_settings = agreed_settings(settings)},
            std::move(*near), std::move(*far), directory);
  return {};
}

void connect_neighbours_if_needed(Lane& lane, const Group& group) {
  std::vector<Peer> neighbours;
  std::copy_if(
      group.members().begin(), group.members().end(), std::back_inserter(neighbours),
      [&](Peer peer) { return peer != PeerTable::self() && lane.peers()[peer].node == lane.card().node; });
  const Transport* near = neighbours.empty() ? nullptr : lane.route(neighbours.back());
  if (near != nullptr && near->connect_needs_peer()) {
    for (const Peer neighbour : neighbours) {
      lane.watch(neighbour);
    }
  }
}

// Everyone says goodbye here, so only a lost peer is an obstacle.
class Farewell final : public Awaited {
 public:
  Farewell(const PeerTable& peers, Peer peer) : peers_(peers), peer_(peer) {}

  std::string describe() const override { return concat("the finalization of ", peers_.name(peer_)); }
  Status obstacle() override { return peers_[peer_].loss; }

 private:
  const PeerTable& peers_;
  Peer peer_;
};

}  // namespace

Result<Job> join_job(Messenger& messenger, Bootstrap& bootstrap, const Settings& settings,
                     const TransportMakers& makers) {
  Lane& lane = messenger.lane();
  Result<std::vector<int>> machines = find_machines(bootstrap);
  WEFT_TRY(machines.status());
  const std::vector<Place> places = divide_machines(*machines, settings);
  WEFT_TRY(open_lane(lane, bootstrap, places, settings, makers));
  WEFT_TRY(bootstrap.publish(kCardKey, lane.card().encode()));
  WEFT_TRY(bootstrap.fence());

  const std::string name = bootstrap.job_name();
  std::vector<Peer> members;
  for (int rank = 0; rank < bootstrap.size(); ++rank) {
    members.push_back(lane.identify(process_id(name, rank)));
    lane.peers()[members.back()].node = node_key(name, places[static_cast<std::size_t>(rank)]);
  }
  const auto group = std::make_shared<const Group>(std::move(members));
  const Job job{group, {group.get(), bootstrap.rank(), ContextId{hash_text(name)}}};

  connect_neighbours_if_needed(lane, *group);
  // Ranks that cannot work together find out here, and not in the middle of a run.
  WEFT_TRY(setup_barrier(messenger, job.channel, kJoinTag));
  return job;
}

Status leave_job(Messenger& messenger, const Job& job) {
  Lane& lane = messenger.lane();
  lane.stop_service_thread();
  lane.say_goodbye();
  messenger.close();

  // A dissemination barrier that steps over dead ranks, whose death is the launcher's to report.
  const int size = job.channel.size();
  for (int distance = 1; distance < size; distance *= 2) {
    const int ahead = (job.channel.rank + distance) % size;
    SendRequest send;
    ReceiveRequest receive;
    messenger.send(job.channel, (job.channel.rank + size - distance) % size, kLeaveTag, {}, send);
    messenger.receive(job.channel, ahead, kLeaveTag, {}, receive);
    Farewell awaited(lane.peers(), (*job.group)[ahead]);
    std::ignore = lane.wait_until(awaited, [&] { return receive.done(); });
    std::ignore = lane.wait(send);
  }
  return lane.flush();
}

}  // namespace weft
