#pragma once

#include <memory>
#include <optional>
#include <span>

#include "weft/rank.h"

namespace weft {

class Collective;
class Event;
class PersistentCollective;

namespace detail {
class TeamState;
struct TeamAccess;
}  // namespace detail

// An ordered set of processes, of which this one is a member. Copies refer to the same team, and dropping the
// last waits for no other rank.
//
// All members make a team's collective calls, in the same order and from one thread at a time.
class Team {
 public:
  // There is no move, which would leave a team empty.
  Team(const Team&) = default;
  Team& operator=(const Team&) = default;
  ~Team() = default;

  Rank rank() const { return rank_; }
  int size() const { return size_; }
  // Whether the member is this process or shares memory with it.
  bool is_neighbour(Rank member) const;
  // The rank in `other` of a member of this team, if it has one.
  std::optional<Rank> translate(Rank member, const Team& other) const;

  // ---- Collective

  // Returns once all members have called it. It completes no message or access.
  void barrier() const;
  // weft/collective.h describes what these take. The buffers are in use until run() returns, or the event
  // completes.
  void run(const Collective& collective) const;
  void start(const Collective& collective, Event& event) const;
  PersistentCollective prepare(const Collective& collective) const;
  // For collectives that do not depend on each other. Small ones of a kind share one exchange.
  void run_together(std::span<const Collective> collectives) const;

  Team duplicate() const;
  // The members that give the same colour form a team, ordered by key and then by their rank here.
  Team split(int colour, int key = 0) const;
  // The team of the listed members, in that order; none for a caller that is not listed. Callers give the
  // same list, or lists that share no member.
  std::optional<Team> subteam(std::span<const Rank> members) const;

 private:
  friend struct detail::TeamAccess;

  explicit Team(std::shared_ptr<detail::TeamState> state);

  std::shared_ptr<detail::TeamState> state_;
  Rank rank_;
  int size_ = 0;
};

}  // namespace weft
