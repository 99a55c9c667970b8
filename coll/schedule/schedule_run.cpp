#include "coll/schedule/schedule_run.h"

#include "coll/schedule/algorithms.h"
#include "host/kernels/kernels.h"

namespace weft::coll {
namespace {

template <class T>
T& next_free(std::deque<T>& storage, std::size_t& count) {
  if (count == storage.size()) {
    storage.emplace_back();
  }
  return storage[count++];
}

}  // namespace

std::string_view ScheduleRun::start(const Collective& call, int tag, const Status& so_far) {
  rearm();
  call_ = call;
  tag_ = tag;
  outcome_ = so_far;
  next_step_ = 0;
  stage_ = Stage::kStepping;

  const Shape shape{channel_.rank, channel_.size(), call.root, call.size_bytes(),
                    size_of(call.reduction.type)};
  const Algorithm algorithm = choose_algorithm(call.kind, shape);
  schedule_.clear();
  algorithm.write(schedule_, shape);
  if (schedule_.scratch_bytes() > scratch_bytes_) {
    scratch_ = std::make_unique_for_overwrite<std::byte[]>(schedule_.scratch_bytes());
    scratch_bytes_ = schedule_.scratch_bytes();
  }

  // Messages take any memory, but the CPU reduces.
  if (!call.on_host() &&
      (call.kind == Collective::Kind::kAllreduce || call.kind == Collective::Kind::kReduce)) {
    call_ = staging_.emplace(call, channel_.rank).call();
    stage_ = Stage::kCopying;
    copy_.rearm();
    staging_->copy_in(copy_);
  }
  messenger_.lane().tasks().push_back(*this);
  advance();
  return algorithm.name;
}

std::string ScheduleRun::describe() const {
  return concat(name_of(call_.kind), " of ", call_.size_bytes(), " bytes among ", channel_.size(), " ranks");
}

bool ScheduleRun::advance() {
  if (stage_ == Stage::kStepping ? !messages_are_done() : !copy_.done()) {
    return false;
  }
  if (stage_ != Stage::kStepping) {
    note(copy_.status());
  }
  if (stage_ == Stage::kCopyingOut) {
    finish();
  } else {
    stage_ = Stage::kStepping;
    step_on();
  }
  return true;
}

void ScheduleRun::step_on() {
  const std::span<const Step> steps = schedule_.steps();
  while (next_step_ < steps.size()) {
    const Step& step = steps[next_step_++];
    begin(step);
    if (stage_ == Stage::kCopying || (step.kind == Step::Kind::kWait && !messages_are_done())) {
      return;
    }
  }
  if (!messages_are_done()) {
    return;
  }
  if (staging_ && outcome_.ok()) {
    stage_ = Stage::kCopyingOut;
    copy_.rearm();
    staging_->copy_out(copy_);
  } else {
    finish();
  }
}

void ScheduleRun::begin(const Step& step) {
  const Buffer target = resolve(step.target);
  const Buffer left = resolve(step.left);
  switch (step.kind) {
    case Step::Kind::kSend:
      if (outcome_.ok()) {
        messenger_.send(channel_, step.rank, tag_, left, next_free(sends_, send_count_));
      } else {
        messenger_.send_failure(channel_, step.rank, tag_, outcome_);
      }
      break;
    case Step::Kind::kReceive: {
      Receive& receive = next_free(receives_, receive_count_);
      receive.expected_bytes = target.size;
      messenger_.receive(channel_, step.rank, tag_, target, receive.request);
      break;
    }
    case Step::Kind::kCopy:
      if (outcome_.ok() && target.data != left.data) {
        begin_copy(target, left);
      }
      break;
    case Step::Kind::kReduce:
      if (outcome_.ok()) {
        kernels().reduce(call_.reduction)(target.data, target.data, left.data, resolve(step.right).data,
                                          target.size);
      }
      break;
    case Step::Kind::kWait:
      break;
  }
}

void ScheduleRun::begin_copy(const Buffer& to, const Buffer& from) {
  if (to.on_host() && from.on_host()) {
    copy_bytes(to.data, from.data, from.size);
    return;
  }
  stage_ = Stage::kCopying;
  copy_.rearm();
  start_copy(to, from, copy_);
}

// Retires the last messages first, and stops at one that is pending.
bool ScheduleRun::messages_are_done() {
  for (; receive_count_ != 0; --receive_count_) {
    auto& [request, expected_bytes] = receives_[receive_count_ - 1];
    // Nobody can cancel a collective, so an obstacle is final.
    if (!request.done() && messenger_.lane().saw_departure()) {
      if (Status obstacle = request.obstacle(); !obstacle.ok()) {
        request.abandon(std::move(obstacle));
      }
    }
    if (!request.done()) {
      return false;
    }
    const Code code = request.status().code();
    if (code == Code::kTruncated || (code == Code::kOk && request.arrival().size_bytes != expected_bytes)) {
      note(error(Code::kMismatch, "ranks disagree: rank ", channel_.rank, " called ", describe(),
                 ", but the message from rank ", request.arrival().source, " has another size"));
    }
    note(request.status());
  }
  for (; send_count_ != 0; --send_count_) {
    if (!sends_[send_count_ - 1].done()) {
      return false;
    }
    note(sends_[send_count_ - 1].status());
  }
  return true;
}

void ScheduleRun::finish() {
  unlink();
  staging_.reset();
  complete(std::move(outcome_));
}

void ScheduleRun::note(const Status& status) {
  if (!status.ok() && outcome_.ok()) {
    outcome_ = status;
  }
}

Buffer ScheduleRun::resolve(Slice slice) const {
  switch (slice.area) {
    case Slice::Area::kInput:
      return call_.input.slice(slice.offset, slice.size);
    case Slice::Area::kOutput:
      return call_.output.slice(slice.offset, slice.size);
    case Slice::Area::kScratch:
      break;
  }
  return Buffer::host(scratch_.get() + slice.offset, slice.size);
}

}  // namespace weft::coll
