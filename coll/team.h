#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "coll/collective.h"
#include "coll/resident.h"
#include "host/messaging/messenger.h"
#include "host/settings/settings.h"

namespace weft::shm {
class Neighbourhood;
}

namespace weft::coll {

class Hierarchy;
class NodeCollectives;
class ScheduleRun;

// What all teams of a lane share. It outlives them.
struct TeamResources {
  Messenger& messenger;
  const Settings& settings;
  shm::Neighbourhood* neighbourhood = nullptr;  // null where nothing goes through shared memory
  ResidentFactory make_resident;                // empty without GPU support
  int boards_in_use = 0;
  std::uint64_t contexts_made_up = 0;
};

// A group with its own contexts for messages and collectives. All members make the same collective calls in
// the same order. A team outlives its requests; destroying it waits for no other rank.
class Team {
 public:
  // This process is a member of `group`.
  Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int rank() const { return channel_.rank; }
  int size() const { return channel_.size(); }
  const std::shared_ptr<const Group>& group() const { return group_; }
  TeamResources& resources() const { return resources_; }
  // For the program's own tagged messages.
  const Channel& channel() const { return channel_; }

  Status run(const Collective& call) { return run_stage(call, {}); }
  // By messages alone. A failure in `so_far` is passed on in place of this rank's data.
  Status run_schedule(const Collective& call, const Status& so_far);
  // The buffers and the request stay in place until the request is done.
  std::unique_ptr<Request> start(const Collective& call);
  // How the last collective ran, such as "shared memory, one-shot".
  std::string_view last_path() const { return last_path_; }

  // These three are collective. Those that give a rank no team give it null.
  std::unique_ptr<Team> duplicate();
  // Members pass the same group or disjoint ones, each a part of this team's.
  std::unique_ptr<Team> subteam(std::shared_ptr<const Group> group);
  // Ranks of one colour form a team, ordered by key and then by their rank here.
  Result<std::unique_ptr<Team>> split(std::optional<std::int64_t> colour, int key);

 private:
  friend class Hierarchy;

  // How barriers, broadcasts and allreduces run. The first of them decides.
  enum class Route : std::uint8_t { kUndecided, kSharedMemory, kHierarchy, kMessages, kBroken };

  // `so_far` is the outcome of a call's earlier stages. A failure there is passed on to the other members.
  Status run_stage(const Collective& call, const Status& so_far);
  Status run_large_broadcast(const Collective& call);
  Route choose_route();
  Status break_down(const Status& failure);
  int next_tag();
  ContextId next_child_context();

  TeamResources& resources_;
  std::shared_ptr<const Group> group_;
  Channel channel_;
  Channel collective_channel_;
  std::uint64_t children_ = 0;
  std::uint32_t tags_ = 0;
  std::string_view last_path_ = "none";
  Route route_ = Route::kUndecided;
  Status breakdown_;
  std::unique_ptr<NodeCollectives> node_;
  std::unique_ptr<Hierarchy> hierarchy_;
  std::unique_ptr<ScheduleRun> blocking_run_;  // keeps its storage from call to call
};

}  // namespace weft::coll
