#include "weft/team.h"

#include <algorithm>
#include <vector>

#include "runtime/api/call.h"

namespace weft {
namespace {

using detail::Call;
using detail::TeamAccess;

std::vector<int> checked_ranks(const Call& call, std::span<const Rank> members, int team_size) {
  std::vector<int> ranks;
  std::vector<bool> is_listed(static_cast<std::size_t>(team_size));
  for (const Rank member : members) {
    call.check_rank(member, team_size);
    if (is_listed[static_cast<std::size_t>(member.value)]) {
      call.fail(Code::kInvalidArgument, "rank ", member.value, " is listed twice");
    }
    is_listed[static_cast<std::size_t>(member.value)] = true;
    ranks.push_back(member.value);
  }
  return ranks;
}

}  // namespace

detail::TeamState::~TeamState() {
  const LaneGuard guard(door_->instance->lane());
  team_.reset();
}

Team::Team(std::shared_ptr<detail::TeamState> state)
    : state_(std::move(state)), rank_{state_->team().rank()}, size_(state_->team().size()) {}

bool Team::is_neighbour(Rank member) const {
  const Call call(state_->door(), "Team::is_neighbour");
  call.check_rank(member, size_);
  return call.lane().peers()[(*state_->team().group())[member.value]].node == call.lane().card().node;
}

std::optional<Rank> Team::translate(Rank member, const Team& other) const {
  const Call call(state_->door(), "Team::translate");
  call.check_rank(member, size_);
  const Peer peer = (*state_->team().group())[member.value];
  const std::optional<int> rank = other.state_->team().group()->rank_of(peer);
  return rank ? std::optional(Rank{*rank}) : std::nullopt;
}

void Team::barrier() const {
  const Call call(state_->door(), "Team::barrier");
  call.check_may_block();
  call.check(state_->team().run({.kind = coll::Collective::Kind::kBarrier}));
}

Team Team::duplicate() const {
  const Call call(state_->door(), "Team::duplicate");
  call.check_may_block();
  return TeamAccess::make(state_->door(), state_->team().duplicate());
}

Team Team::split(int colour, int key) const {
  const Call call(state_->door(), "Team::split");
  call.check_may_block();
  Result<std::unique_ptr<coll::Team>> made = state_->team().split(colour, key);
  call.check(made.status());
  return TeamAccess::make(state_->door(), std::move(*made));
}

// As a split by the list's hash, so that lists which disagree come out as an error and not as a hang.
std::optional<Team> Team::subteam(std::span<const Rank> members) const {
  const Call call(state_->door(), "Team::subteam");
  call.check_may_block();
  const std::vector<int> ranks = checked_ranks(call, members, size_);
  const auto place = std::find(ranks.begin(), ranks.end(), rank_.value);
  std::optional<std::int64_t> colour;
  if (place != ranks.end()) {
    colour = static_cast<std::int64_t>(hash_text(text_of(std::as_bytes(members))));
  }
  Result<std::unique_ptr<coll::Team>> made =
      state_->team().split(colour, static_cast<int>(place - ranks.begin()));
  call.check(made.status());
  if (*made == nullptr) {
    return std::nullopt;
  }
  if (std::cmp_not_equal((*made)->size(), ranks.size())) {
    call.fail(Code::kMismatch, "only ", (*made)->size(), " of the ", ranks.size(),
              " listed ranks gave the same list");
  }
  return TeamAccess::make(state_->door(), std::move(*made));
}

}  // namespace weft
