#include "tests/gpusim/ordering/block_order.h"

#include <mutex>

namespace weft::gpusim {
namespace {

void add_to(SharedClock& set, const VectorClock& clock) {
  if (set.get() == &clock) {
    return;
  }
  if (VectorClock sum = *set; sum.add(clock)) {
    set = std::make_shared<const VectorClock>(sum);
  }
}

}  // namespace

LaunchOrder::LaunchOrder(History& history, int card, std::string_view kernel)
    : history_(history), card_(card) {
  const std::lock_guard lock(history);
  agent_ = history.begin_launch(kernel);
  VectorClock known = VectorClock::of_strong_writes(history.advance());
  known.add(VectorClock::of_alias_fence(history.advance()));
  known.add(history.released_to_system());
  known.add(history.released_to_card(card));
  known_at_start_ = std::make_shared<const VectorClock>(known);
}

LaunchOrder::~LaunchOrder() {
  const std::lock_guard lock(history_);
  history_.end_launch(agent_, card_);
}

void BlockOrder::WarpOrder::add(Set set, const VectorClock& clock) {
  add_to(sets[set], clock);
}

// The start of a kernel is as good as a fence.
void BlockOrder::start(std::uint64_t index) {
  agent_ = launch_.agent().with_block(index);
  synchronized_at_ = 0;
  for (std::uint32_t number = 0; number < warps_.size(); ++number) {
    warps_[number].agent = agent_.with_warp(number);
    warps_[number].sets.fill(launch_.known_at_start());
    warps_[number].message = 0;
  }
}

void BlockOrder::synchronize() {
  synchronized_at_ = launch_.history().advance();
  for (std::size_t set = 0; set < kSets; ++set) {
    SharedClock pooled = warps_[0].sets[set];
    for (std::size_t number = 1; number < warps_.size(); ++number) {
      if (warps_[number].sets[set] != warps_[number - 1].sets[set]) {
        add_to(pooled, *warps_[number].sets[set]);
      }
    }
    for (WarpOrder& warp : warps_) {
      if (warp.sets[set] != pooled) {
        warp.sets[set] = pooled;
        warp.message = 0;
      }
    }
  }
}

void BlockOrder::release(std::uint32_t warp, Reach reach) {
  if (reach == Reach::kBlock) {
    return;
  }
  WarpOrder& order = warps_[warp];
  History& history = launch_.history();
  VectorClock released = *order.sets[kKnown];
  released.add(VectorClock::of(agent_, synchronized_at_));
  released.add(VectorClock::of(order.agent, history.advance()));
  order.message = 0;

  const std::lock_guard lock(history);
  order.add(kReleasedToCard, released);
  history.released_to_card(launch_.card()).add(released);
  if (reach == Reach::kSystem) {
    order.add(kReleasedToSystem, released);
    history.released_to_system().add(released);
  }
}

void BlockOrder::acquire(std::uint32_t warp, Reach reach) {
  if (reach == Reach::kBlock) {
    synchronize();
    return;
  }
  WarpOrder& order = warps_[warp];
  order.add(kKnown, *order.sets[kReceivedOnCard]);
  if (reach == Reach::kSystem) {
    order.add(kKnown, *order.sets[kReceivedInSystem]);
  }
}

void BlockOrder::fence_aliases(std::uint32_t warp) {
  warps_[warp].add(kKnown, VectorClock::of_alias_fence(launch_.history().advance()));
}

}  // namespace weft::gpusim
