#include "coll/bridge.h"

#include <algorithm>
#include <unordered_set>

namespace weft::coll {
namespace {

std::shared_ptr<const Group> group_of(std::span<const Peer> members) {
  return std::make_shared<const Group>(std::vector(members.begin(), members.end()));
}

}  // namespace

Bridge::Bridge(std::unique_ptr<Team> whole, int first_size)
    : whole_(std::move(whole)), first_size_(first_size) {
  const std::span<const Peer> members = whole_->group()->members();
  const std::span<const Peer> first = members.first(static_cast<std::size_t>(first_size));
  const std::span<const Peer> second = members.subspan(first.size());
  local_ = whole_->subteam(group_of(is_first() ? first : second));
  remote_ = group_of(is_first() ? second : first);
  // One context serves both directions, since a process receives only from the other side.
  channel_ = {remote_.get(), local_->rank(), whole_->channel().context};
}

void Bridge::address(Collective& call) const {
  call.border = first_size_;
  if (!has_root(call.kind)) {
    return;
  }
  if (call.root >= 0) {
    call.root += is_first() ? first_size_ : 0;
  } else {
    call.root = call.root == kThisProcess ? whole_->rank() : Collective::kNoPart;
  }
}

std::unique_ptr<Bridge> Bridge::duplicate() {
  return std::make_unique<Bridge>(whole_->duplicate(), first_size_);
}

Result<std::unique_ptr<Bridge>> Bridge::split(std::optional<std::int64_t> colour, int key) {
  Result<std::unique_ptr<Team>> mixed = whole_->split(colour, key);
  WEFT_TRY(mixed.status());
  if (*mixed == nullptr) {
    return std::unique_ptr<Bridge>();
  }
  const auto first = whole_->group()->members().first(static_cast<std::size_t>(first_size_));
  const std::unordered_set<Peer> on_first_side(first.begin(), first.end());
  std::vector<Peer> members((*mixed)->group()->members().begin(), (*mixed)->group()->members().end());
  const auto border = std::stable_partition(members.begin(), members.end(),
                                            [&](Peer member) { return on_first_side.contains(member); });
  if (border == members.begin() || border == members.end()) {
    return std::unique_ptr<Bridge>();
  }
  return std::make_unique<Bridge>((*mixed)->subteam(group_of(members)),
                                  static_cast<int>(border - members.begin()));
}

Result<std::unique_ptr<Team>> Bridge::merge(bool comes_last) {
  return whole_->split(0, comes_last ? 1 : 0);
}

}  // namespace weft::coll
