// What the functions of the native API share.

#pragma once

#include <memory>

#include "host/engine/joint_request.h"
#include "runtime/instance.h"
#include "weft/error.h"
#include "weft/event.h"
#include "weft/team.h"

namespace weft::detail {

// One Runtime's hold on the instance. All that is made from the runtime shares it, so objects can be
// destroyed in any order.
struct Door {
  std::shared_ptr<runtime::Instance> instance;
  bool is_open = true;
};

// Its message is "`call`: " and the failure's.
[[gnu::cold]] Error make_error(const char* call, const Status& failure);
[[noreturn, gnu::cold]] void throw_error(const char* call, const Status& failure);

// One call of the API, from start to end. It holds the lane's lock.
class Call {
 public:
  // A poll is no span in a trace, which a program's loop would fill at once.
  enum class Kind { kOrdinary, kPoll };

  Call(const std::shared_ptr<Door>& door, const char* name, Kind kind = Kind::kOrdinary)
      : door_(door),
        instance_(*door->instance),
        guard_(instance_.lane()),
        name_(name),
        span_(lane().observer(), kind == Kind::kPoll ? nullptr : name) {
    if (!door->is_open) [[unlikely]] {
      fail(Code::kMisuse, "the runtime has been finalized");
    }
  }

  const char* name() const { return name_; }
  runtime::Instance& instance() const { return instance_; }
  Lane& lane() const { return instance_.lane(); }

  void check(const Status& status) const {
    if (!status.ok()) [[unlikely]] {
      throw_error(name_, status);
    }
  }
  template <class T>
  T value_of(Result<T> result) const {
    check(result.status());
    return std::move(*result);
  }
  template <class... Pieces>
  [[noreturn, gnu::cold, gnu::noinline]] void fail(Code code, const Pieces&... pieces) const {
    throw_error(name_, error(code, pieces...));
  }

  // For a call that may wait or make progress.
  void check_may_block() const { check(instance_.check_may_block()); }
  void check_rank(Rank rank, int team_size) const {
    if (rank.value < 0 || rank.value >= team_size) [[unlikely]] {
      fail(Code::kInvalidArgument, "there is no rank ", rank.value, " in a team of ", team_size);
    }
  }

  // The completion of one more operation of the event. It must be completed, also if the operation fails.
  Completion& add_to(Event& event) const { return state_of(event).add(); }
  JointRequest& state_of(Event& event) const;

 private:
  const std::shared_ptr<Door>& door_;
  runtime::Instance& instance_;
  LaneGuard guard_;
  const char* name_;
  TraceSpan span_;
};

class TeamState {
 public:
  TeamState(std::shared_ptr<Door> door, std::unique_ptr<coll::Team> team)
      : door_(std::move(door)), team_(std::move(team)) {}
  TeamState(const TeamState&) = delete;
  TeamState& operator=(const TeamState&) = delete;
  ~TeamState();

  const std::shared_ptr<Door>& door() const { return door_; }
  coll::Team& team() const { return *team_; }

 private:
  std::shared_ptr<Door> door_;
  std::unique_ptr<coll::Team> team_;
};

struct TeamAccess {
  static const std::shared_ptr<TeamState>& state(const Team& team) { return team.state_; }
  static Team make(std::shared_ptr<Door> door, std::unique_ptr<coll::Team> team) {
    return Team(std::make_shared<TeamState>(std::move(door), std::move(team)));
  }
};

inline const std::shared_ptr<Door>& door_of(const Team& team) {
  return TeamAccess::state(team)->door();
}

}  // namespace weft::detail
