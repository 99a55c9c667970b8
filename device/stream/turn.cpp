#include "device/stream/turn.h"

namespace weft::device::stream {

Status Turn::record(CUstream stream) {
  const Context& context = station_.context();
  Status status = event_->get() == nullptr ? context.create(*event_) : Status();
  if (status.ok()) {
    status = context.driver().call(&Driver::event_record, event_->get(), stream);
  }
  settle(status.ok() ? State::kRecorded : State::kPassed);
  return status;
}

void Turn::settle(State state) {
  state_.store(state, std::memory_order_release);
  state_.notify_all();
}

Status Turn::hold_back(CUstream stream) const {
  state_.wait(State::kOpen, std::memory_order_acquire);
  if (state_.load(std::memory_order_acquire) == State::kPassed) {
    return {};
  }
  return station_.context().driver().call(&Driver::stream_wait_event, stream, event_->get(), 0U);
}

}  // namespace weft::device::stream
