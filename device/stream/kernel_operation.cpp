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
  work_->set_notepads(notepads_);
}

KernelOperation::~KernelOperation() {
  work_->set_notepads({});
  for (Notepad* notepad : notepads_) {
    venue().station->give_back(notepad);
  }
}

// An owner's work forms a chain, so it takes no more than its largest link, and waiting for its last link
// waits for all. A graph and the work outside it cannot wait for each other.
KernelOperation::Launch KernelOperation::plan_launch(const std::list<KernelOperation>& operations,
                                                     int most_blocks) {
  struct Chain {
    const KernelOperation* last;
    int blocks;
  };
  const KernelOperation& next = operations.back();
  const Venue& venue = next.venue();
  std::vector<Chain> chains;  // the newest first
  for (auto earlier = std::next(operations.rbegin()); earlier != operations.rend(); ++earlier) {
    if (earlier->venue().station != venue.station || earlier->venue().capture.id != venue.capture.id) {
      continue;
    }
    const auto chain = std::ranges::find_if(
        chains, [&](const Chain& each) { return each.last->needs_.owner == earlier->needs_.owner; });
    if (chain == chains.end()) {
      chains.push_back({&*earlier, earlier->needs_.blocks});
    } else {
      chain->blocks = std::max(chain->blocks, earlier->needs_.blocks);
    }
  }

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
  return launch;
}

Status KernelOperation::Launch::submit() const {
  const CurrentContext current = venue.context().enter();
  if (Status status = current.status().ok() ? enqueue_work() : current.status(); !status.ok()) {
    turn->pass();
    retirement->store(true, std::memory_order_release);
    return status;
  }
  // The work counts now. Recording fails only with its stream or context, which is reported in due course.
  std::ignore = turn->record(venue.stream);
  return {};
}

Status KernelOperation::Launch::enqueue_work() const {
  const Driver& driver = venue.context().driver();
  for (const std::shared_ptr<Turn>& earlier : waits_for) {
    WEFT_TRY(earlier->hold_back(venue.stream));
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
