#include "device/stream/kernel_operation.h"

#include <algorithm>

namespace weft::device::stream {

KernelOperation::KernelOperation(const Venue& venue, std::shared_ptr<KernelWork> work)
    : Operation(venue),
      work_(std::move(work)),
      needs_(work_->needs()),
      turn_(std::make_shared<Turn>(*venue.station)) {
  for (std::size_t index = 0; index < needs_.notepads; ++index) {
    notepads_.push_back(venue.station->take_notepad());
  }
  work_->set_notepads(notepads_, venue.is_captured());
}

KernelOperation::~KernelOperation() {
  work_->set_notepads({}, false);
  for (Notepad* notepad : notepads_) {
    venue().station->give_back(notepad);
  }
}

std::vector<KernelOperation::Chain> KernelOperation::chains_of(
    const std::list<KernelOperation>& operations, FunctionRef<bool(const KernelOperation&)> counts) {
  std::vector<Chain> chains;
  for (auto operation = operations.rbegin(); operation != operations.rend(); ++operation) {
    if (!counts(*operation)) {
      continue;
    }
    const auto chain = std::ranges::find_if(
        chains, [&](const Chain& each) { return each.last->needs_.owner == operation->needs_.owner; });
    if (chain == chains.end()) {
      chains.push_back({&*operation, operation->needs_.blocks});
    } else {
      chain->blocks = std::max(chain->blocks, operation->needs_.blocks);
    }
  }
  return chains;
}

int KernelOperation::blocks_in(const std::list<KernelOperation>& operations, const Context& context,
                               bool are_captured) {
  const auto counts = [&](const KernelOperation& each) {
    return &each.venue().context() == &context && each.venue().is_captured() == are_captured &&
           !each.is_over_ && !each.has_ended();
  };
  int blocks = 0;
  for (const Chain& chain : chains_of(operations, counts)) {
    blocks += chain.blocks;
  }
  return blocks;
}

KernelOperation::Launch KernelOperation::plan_launch(std::list<KernelOperation>& operations, int most_blocks,
                                                     bool orders_graphs) {
  KernelOperation& next = operations.back();
  const Venue& venue = next.venue();
  const std::vector<Chain> chains = chains_of(operations, [&](const KernelOperation& each) {
    return &each != &next && each.venue().station == venue.station &&
           each.venue().capture.id == venue.capture.id;
  });

  Launch launch{venue, next.work_, next.notepads_, {}, next.turn_, next.retirement()};
  int spare_blocks = most_blocks - next.needs_.blocks;
  for (const auto& [last, blocks] : chains) {
    if (last->venue().name.may_be(venue.name)) {
      continue;
    }
    if (last->needs_.owner != next.needs_.owner && blocks <= spare_blocks) {
      spare_blocks -= blocks;
    } else {
      launch.waits_for.push_back(last->turn_);
    }
  }
  if (orders_graphs) {
    next.order_with_graphs(operations, launch);
  }
  return launch;
}

void KernelOperation::order_with_graphs(const std::list<KernelOperation>& operations, Launch& launch) {
  for (const KernelOperation& other : operations) {
    if (&other != this && other.venue().station == venue().station && other.venue().is_captured()) {
      launch.meets_graphs = !venue().is_captured();
      graph_nodes_ = other.venue().capture.id == venue().capture.id ? other.graph_nodes_ : graph_nodes_;
    }
  }
  if (venue().is_captured() && graph_nodes_ == nullptr) {
    graph_nodes_ = std::make_shared<GraphOrder::Nodes>();
    // These may have been queued when there was no graph to think of.
    const auto is_queued = [&](const KernelOperation& each) {
      return each.venue().station == venue().station && each.is_due();
    };
    for (const Chain& chain : chains_of(operations, is_queued)) {
      launch.precede_graphs.push_back(chain.last->turn_);
    }
  }
  launch.graph_nodes = graph_nodes_;
}

Status KernelOperation::Launch::submit() const {
  const CurrentContext current = venue.context().enter();
  if (Status status = current.status().ok() ? enqueue_work() : current.status(); !status.ok()) {
    turn->pass();
    retirement->store(true, std::memory_order_release);
    return status;
  }
  // The work counts now. The rest fails only with its stream or context, which is reported in due course.
  std::ignore = turn->record(venue.stream);
  const GraphOrder& order = venue.station->graph_order();
  if (graph_nodes != nullptr) {
    std::ignore = order.leave(venue.capture.graph, venue.name, venue.stream, *graph_nodes);
  } else if (meets_graphs) {
    std::ignore = order.precede_graphs(*turn);
  }
  return {};
}

Status KernelOperation::Launch::enqueue_work() const {
  const Driver& driver = venue.context().driver();
  for (const std::shared_ptr<Turn>& earlier : waits_for) {
    WEFT_TRY(earlier->hold_back(venue.stream));
  }
  const GraphOrder& order = venue.station->graph_order();
  for (const std::shared_ptr<Turn>& queued : precede_graphs) {
    WEFT_TRY(order.precede_graphs(*queued));
  }
  if (graph_nodes != nullptr) {
    WEFT_TRY(order.enter(venue.capture.graph, venue.name, venue.stream, *graph_nodes));
  } else if (meets_graphs) {
    WEFT_TRY(order.follow_graphs(venue.stream));
  }
  if (venue.is_captured()) {
    WEFT_TRY(tie_to_graph(driver, venue.capture.graph, retirement));
  }
  const bool tells_its_end = work->needs().tells_its_end;
  WEFT_TRY(work->launch(venue.stream));
  for (std::size_t index = 0; index < notepads.size() && !tells_its_end && !venue.is_captured(); ++index) {
    WEFT_TRY(driver.call(&Driver::stream_write_value_64, venue.stream,
                         device_address(&notepads[index]->has_ended), cuuint64_t{1}, 0U));
  }
  return {};
}

bool KernelOperation::has_ended() const {
  return !venue().is_captured() && std::ranges::all_of(notepads_, [](Notepad* notepad) {
    return std::atomic_ref(notepad->has_ended).load(std::memory_order_acquire) != 0;
  });
}

bool KernelOperation::advance(Status& failure) {
  if (is_over_) {
    return false;
  }
  // In this order, so that no failure comes after the last look.
  is_over_ = is_retired() || has_ended();
  if (const Status status = work_->poll(); !status.ok()) {
    failure = status.within(describe());
  }
  return is_over_ || !failure.ok();
}

Status KernelOperation::fail(const Status& fault) {
  const bool ends_a_launch = is_due();
  is_over_ = true;
  return ends_a_launch ? fault.within(describe()) : Status();
}

}  // namespace weft::device::stream
