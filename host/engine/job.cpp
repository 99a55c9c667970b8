#include "host/engine/job.h"

#include <algorithm>
#include <map>

#include "host/base/system.h"
#include "host/messaging/setup_collectives.h"
#include "host/watch/watch.h"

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

// By rank.
std::vector<ClientKey> client_keys(const Bootstrap& bootstrap) {
  const std::uint64_t job = hash_text(bootstrap.job_name());
  std::vector<ClientKey> keys;
  for (const int client : bootstrap.clients()) {
    keys.push_back(ClientKey{hash_combine(job, static_cast<std::uint64_t>(client))});
  }
  keys.resize(static_cast<std::size_t>(bootstrap.size()));
  return keys;
}

Status open_lane(Lane& lane, Bootstrap& bootstrap, const std::vector<Place>& places, const Settings& settings,
                 const TransportMakers& makers, watch::Watch* watch) {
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
  // Pretend nodes are their job's own, and so are the nodes of each client.
  const ClientKey client = client_keys(bootstrap)[static_cast<std::size_t>(bootstrap.rank())];
  const std::uint64_t division =
      has_pretend_nodes(settings) ? hash_combine(hash_text(bootstrap.job_name()), here.part) : 0;
  lane.limit_packets(static_cast<std::size_t>(settings.join_packet_bytes));
  lane.open({.process = self,
             .node = node_key(bootstrap.job_name(), here),
             .locale = hash_combine(hash_combine(hash_text(machine_identity()), division),
                                    static_cast<std::uint64_t>(client)),
             .client = client,
             .agreed_settings = agreed_settings(settings)},
            std::move(*near), std::move(*far), directory);
  return watch != nullptr ? watch->start(ranks_on_machine == bootstrap.size(), makers.far) : Status();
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
class Finalization final : public Awaited {
 public:
  Finalization(const PeerTable& peers, Peer peer) : peers_(peers), peer_(peer) {}

  std::string describe() const override { return concat("the finalization of ", peers_.name(peer_)); }
  void list_awaited(std::vector<Peer>& peers) const override { peers.push_back(peer_); }
  Status obstacle() override { return peers_[peer_].loss; }

 private:
  const PeerTable& peers_;
  Peer peer_;
};

// A dissemination barrier that steps over dead ranks. Each step passes on what the rank knows so far.
Farewell meet_to_leave(Messenger& messenger, const Job& job, Farewell known) {
  Lane& lane = messenger.lane();
  const int size = job.channel.size();
  for (int distance = 1; distance < size; distance *= 2) {
    const int ahead = (job.channel.rank + distance) % size;
    Farewell theirs;
    SendRequest send;
    ReceiveRequest receive;
    messenger.send(job.channel, (job.channel.rank + size - distance) % size, kLeaveTag,
                   Buffer::host(bytes_of(known)), send);
    messenger.receive(job.channel, ahead, kLeaveTag, Buffer::host(&theirs, sizeof(theirs)), receive);
    Finalization awaited(lane.peers(), (*job.group)[ahead]);
    const bool has_come =
        lane.wait_until(awaited, [&] { return receive.done(); }).ok() && receive.status().ok();
    Messenger::cancel(receive);
    std::ignore = lane.wait(receive);
    std::ignore = lane.wait(send);
    known.has_missed_some |= !has_come || theirs.has_missed_some;
    known.has_other_jobs |= theirs.has_other_jobs;
  }
  return known;
}

}  // namespace

Result<Job> join_job(Messenger& messenger, Bootstrap& bootstrap, const Settings& settings,
                     const TransportMakers& makers, watch::Watch* watch) {
  Lane& lane = messenger.lane();
  Result<std::vector<int>> machines = find_machines(bootstrap);
  WEFT_TRY(machines.status());
  const std::vector<Place> places = divide_machines(*machines, settings);
  WEFT_TRY(open_lane(lane, bootstrap, places, settings, makers, watch));
  WEFT_TRY(bootstrap.publish(kCardKey, lane.card().encode()));
  WEFT_TRY(bootstrap.fence());

  const std::string name = bootstrap.job_name();
  const std::vector<ClientKey> clients = client_keys(bootstrap);
  std::vector<Peer> members;
  for (int rank = 0; rank < bootstrap.size(); ++rank) {
    members.push_back(lane.identify(process_id(name, rank)));
    lane.peers()[members.back()].node = node_key(name, places[static_cast<std::size_t>(rank)]);
    lane.peers()[members.back()].client = clients[static_cast<std::size_t>(rank)];
  }
  const auto group = std::make_shared<const Group>(std::move(members));
  const Job job{group, {group.get(), bootstrap.rank(), ContextId{hash_text(name)}}};

  if (watch != nullptr) {
    watch->tie_own_job(job.channel);
  }
  connect_neighbours_if_needed(lane, *group);
  // Ranks that cannot work together find out here, and not in the middle of a run.
  WEFT_TRY(setup_barrier(messenger, job.channel, kJoinTag));
  if (watch != nullptr) {
    watch->settle();
  }
  return job;
}

Status leave_job(Messenger& messenger, const Job& job, watch::Watch* watch) {
  Lane& lane = messenger.lane();
  lane.stop_service_thread();
  lane.say_goodbye();
  messenger.close();
  const Farewell farewell =
      meet_to_leave(messenger, job, {.has_other_jobs = watch != nullptr && watch->is_tied_to_other_jobs()});
  if (watch != nullptr) {
    watch->see_out(job, farewell, [&] { meet_to_leave(messenger, job, {}); });
  }
  return lane.flush();
}

}  // namespace weft
