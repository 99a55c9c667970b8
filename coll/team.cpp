#include "coll/team.h"

#include <algorithm>
#include <limits>

#include "coll/audit/audit.h"
#include "coll/hierarchy.h"
#include "coll/node/node_collectives.h"
#include "coll/schedule/schedule_run.h"
#include "host/messaging/setup_collectives.h"
#include "host/watch/watch.h"

namespace weft::coll {

Team::Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context)
    : resources_(resources),
      group_(std::move(group)),
      channel_{group_.get(), group_->rank_of(PeerTable::self()).value(), context},
      collective_channel_{group_.get(), channel_.rank, derive(context, 0)} {
  if (resources.audit != nullptr) {
    ledger_ = resources.audit->open(group_, rank(), context);
    owns_ledger_ = true;
    channel_.failure = collective_channel_.failure = &ledger_->failure();
  }
  if (resources.watch != nullptr) {
    holds_ = resources.watch->hold(*group_);
  }
}

Team::Team(const Team& whole, std::shared_ptr<const Group> group, ContextId context)
    : resources_(whole.resources_),
      group_(std::move(group)),
      ledger_(whole.ledger_),
      channel_{group_.get(), group_->rank_of(PeerTable::self()).value(), context, whole.channel_.failure},
      collective_channel_{group_.get(), channel_.rank, derive(context, 0), channel_.failure} {}

Team::Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context, Image image)
    : resources_(resources),
      group_(std::move(group)),
      channel_{group_.get(), image.rank, context},
      collective_channel_{group_.get(), image.rank, derive(context, 0)},
      route_(Route::kMessages),
      is_image_(true) {}

Team::~Team() {
  if (owns_ledger_) {
    resources_.audit->retire(ledger_);
  }
}

int Team::next_tag() {
  return static_cast<int>(tags_++ & std::numeric_limits<int>::max());
}

ContextId Team::next_child_context() {
  return derive(channel_.context, ++children_);
}

// The messages of ranks whose calls differ never match.
ContextId Team::context_for(Repetition repetition) {
  const ContextId context =
      repetition == Repetition::kOnce ? collective_channel_.context : next_child_context();
  return ContextId{static_cast<std::uint64_t>(context) ^ (ledger_ != nullptr ? ledger_->history() : 0)};
}

// A disagreement that shared memory has shown ends the waits of the ranks that have taken another path.
Status Team::conclude_failure(const Status& failure) {
  if (ledger_ == nullptr) {
    return failure;
  }
  if (failure.code() == Code::kMismatch && route_ == Route::kBroken && resources_.audit->checks()) {
    resources_.audit->condemn(*ledger_, failure);
  }
  if (!ledger_->failure().ok()) {
    std::ignore = ledger_->report_failure();
  }
  return failure;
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
  if (ledger_ != nullptr && !ledger_->enter({}, Ledger::Style::kSplit)) {
    return ledger_->report_failure();
  }
  Channel channel = collective_channel_;
  channel.context = context_for(Repetition::kOnce);
  Result<std::vector<Choice>> choices = setup_allgather(resources_.messenger, channel, next_tag(), mine);
  if (!choices.ok()) {
    return conclude_failure(choices.status());
  }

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
