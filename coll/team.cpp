#include "coll/team.h"

#include <algorithm>
#include <limits>

#include "coll/hierarchy.h"
#include "coll/node/node_collectives.h"
#include "coll/schedule/schedule_run.h"
#include "host/messaging/setup_collectives.h"

namespace weft::coll {

Team::Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context)
    : resources_(resources),
      group_(std::move(group)),
      channel_{group_.get(), group_->rank_of(PeerTable::self()).value(), context},
      collective_channel_{group_.get(), channel_.rank, derive(context, 0)} {}

Team::Team(TeamResources& resources, std::shared_ptr<const Group> group, ContextId context, Image image)
    : resources_(resources),
      group_(std::move(group)),
      channel_{group_.get(), image.rank, context},
      collective_channel_{group_.get(), image.rank, derive(context, 0)},
      route_(Route::kMessages),
      is_image_(true) {}

Team::~Team() = default;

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
