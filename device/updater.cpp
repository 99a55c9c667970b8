#include "device/updater.h"

#include "device/update_plan.h"
#include "host/rma/atomics.h"

extern "C" const unsigned char weft_update_kernel_image[];

namespace weft::device {

using rma::kMostUpdateBytes;

Result<std::unique_ptr<Updater>> Updater::create(MemorySpace& space, const Context& context,
                                                 TaskList& tasks) {
  const CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  std::unique_ptr<Updater> updater(new Updater(space, context, tasks));
  WEFT_TRY(updater->set_up());
  return updater;
}

Status Updater::set_up() {
  WEFT_TRY(context_.create(stream_));
  WEFT_TRY(context_.load(module_, weft_update_kernel_image));
  WEFT_TRY(context_.driver().call(&Driver::module_get_function, &kernel_, module_.get(), "weft_update"));
  WEFT_TRY(context_.allocate_pinned(pinned_, kSlots * 2 * kMostUpdateBytes));
  WEFT_TRY(context_.allocate(scratch_, kScratches * 2 * kMostUpdateBytes));
  auto* pinned = static_cast<std::byte*>(pinned_.get());
  for (Slot& slot : slots_) {
    WEFT_TRY(context_.create(slot.ended));
    slot.operand = pinned;
    slot.previous = pinned + kMostUpdateBytes;
    pinned += 2 * kMostUpdateBytes;
  }
  for (std::size_t index = 0; index < kScratches; ++index) {
    spare_scratch_.push_back(as_pointer(scratch_.get()) + index * 2 * kMostUpdateBytes);
  }
  return {};
}

Updater::~Updater() {
  if (running_ != 0 && context_.alive()) {
    const CurrentContext current = context_.enter();
    context_.driver().stream_synchronize(stream_.get());
  }
}

std::byte* Updater::take_scratch() {
  if (spare_scratch_.empty()) {
    return nullptr;
  }
  std::byte* scratch = spare_scratch_.back();
  spare_scratch_.pop_back();
  return scratch;
}

void Updater::update(const Work& work, Completion& completion) {
  jobs_.push_back({work, &completion});
  stay_in(tasks_);
  if (running_ < kSlots) {
    drive_stream();
  }
}

bool Updater::advance() {
  const bool happened = drive_stream() || ended_ != 0;
  while (ended_ != 0) {
    // The completion may start another update.
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    --ended_;
    job.completion->complete(std::move(job.status));
  }
  if (jobs_.empty()) {
    unlink();
  }
  return happened;
}

bool Updater::drive_stream() {
  if (!context_.alive()) [[unlikely]] {
    for (running_ = 0; ended_ != jobs_.size(); ++ended_) {
      jobs_[ended_].status = error(Code::kSystem, "the CUDA context of the window failed or was destroyed");
    }
    return true;
  }
  // If this fails, so do the calls below, and they report the cause.
  const CurrentContext current = context_.enter();
  const bool retired = retire_jobs();
  start_jobs();
  return retired;
}

bool Updater::retire_jobs() {
  bool happened = false;
  while (running_ != 0) {
    Job& job = jobs_[ended_];
    const CUresult result = context_.driver().event_query(job.slot->ended.get());
    if (result == CUDA_ERROR_NOT_READY) {
      break;
    }
    happened = true;
    if (job.status.ok()) {
      job.status = context_.driver().check(result, "updating GPU memory");
    }
    if (job.has_more_to_launch()) {
      mark_end(job, has_arithmetic(job.work.effect.update) ? launch_some(job) : combine_on_cpu(job));
      continue;
    }
    if (job.status.ok() && job.work.previous.on_host()) {
      copy_bytes(job.work.previous.data, job.slot->previous, job.work.previous.size);
    }
    --running_;
    ++ended_;
  }
  return happened;
}

void Updater::start_jobs() {
  for (; running_ < kSlots && ended_ + running_ < jobs_.size(); ++running_) {
    if (running_ != 0 && jobs_[ended_ + running_ - 1].has_more_to_launch()) {
      return;
    }
    Job& job = jobs_[ended_ + running_];
    job.slot = &slots_[next_slot_++ % kSlots];
    mark_end(job, start(job));
  }
}

Status Updater::start(Job& job) {
  const Buffer& operand = job.work.operand;
  if (operand.on_host()) {
    copy_bytes(job.slot->operand, operand.data, operand.size);
  }
  if (has_arithmetic(job.work.effect.update)) {
    return launch_some(job);
  }
  if (!operand.on_host()) {
    WEFT_TRY(context_.driver().call(&Driver::memcpy_async, device_address(job.slot->operand),
                                    device_address(operand.data), operand.size, stream_.get()));
  }
  return fetch_for_cpu(job);
}

Status Updater::launch_some(Job& job) {
  const std::byte* operand = job.work.operand.on_host() ? job.slot->operand : job.work.operand.data;
  for (int count = 0; count < kMostLaunchesAtOnce && job.has_more_to_launch(); ++count) {
    WEFT_TRY(launch_next(job, plan_update(job.work, job.launched_bytes), operand));
  }
  return {};
}

// One launch's worth at a time, so that an element that the layout names twice is updated twice.
Status Updater::fetch_for_cpu(const Job& job) {
  UpdateArguments call = plan_update(job.work, job.launched_bytes);
  call.kind = UpdateKind::kRead;
  call.previous = job.slot->previous + job.launched_bytes;
  return launch(call);
}

Status Updater::combine_on_cpu(Job& job) {
  UpdateArguments call = plan_update(job.work, job.launched_bytes);
  const std::span<std::byte> values(job.slot->previous + job.launched_bytes, call.size_bytes);
  std::byte* operand = job.slot->operand + job.launched_bytes;
  rma::reduce_run(job.work.effect.update, values, operand);
  copy_bytes(operand, values.data(), values.size());
  call.kind = UpdateKind::kReplace;
  WEFT_TRY(launch_next(job, call, job.slot->operand));
  return job.has_more_to_launch() ? fetch_for_cpu(job) : Status();
}

// `operand` is that of the whole job.
Status Updater::launch_next(Job& job, UpdateArguments call, const std::byte* operand) {
  const Buffer& previous = job.work.previous;
  call.operand = operand + job.launched_bytes;
  if (previous.size != 0) {
    call.previous = (previous.on_host() ? job.slot->previous : previous.data) + job.launched_bytes;
  }
  job.launched_bytes += call.size_bytes;
  return launch(call);
}

Status Updater::launch(UpdateArguments& call) {
  const unsigned int elements = call.size_bytes / call.element_bytes;
  const auto blocks = static_cast<unsigned int>(divide_up(elements, kUpdateThreads));
  void* parameters[] = {&call};
  return context_.driver().call(&Driver::launch_kernel, kernel_, blocks, 1U, 1U,
                                std::min(elements, kUpdateThreads), 1U, 1U, 0U, stream_.get(), parameters,
                                nullptr);
}

// Also after a failure, since earlier launches must not outlive the job.
void Updater::mark_end(Job& job, Status launched) {
  const Driver& driver = context_.driver();
  Status recorded = driver.call(&Driver::event_record, job.slot->ended.get(), stream_.get());
  if (!recorded.ok()) {
    driver.stream_synchronize(stream_.get());
  }
  job.status = launched.ok() ? std::move(recorded) : std::move(launched);
}

}  // namespace weft::device
