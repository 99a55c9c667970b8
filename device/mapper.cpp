#include "device/mapper.h"

#include <algorithm>

#include "host/base/thread.h"

namespace weft::device {
namespace {

// The first mapping of another GPU also enables peer access, which takes a while.
constexpr std::chrono::milliseconds kPatience{500};

Status held_up() {
  return error(Code::kOutOfResources,
               "opening or closing a CUDA IPC mapping waits for the program's kernels");
}

}  // namespace

Mapper::~Mapper() {
  if (!thread_.joinable()) {
    return;
  }
  {
    const std::lock_guard<std::mutex> held(mutex_);
    is_stopping_ = true;
    may_close_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Mapper::prepare_to_open(const Context& context, const CUipcMemHandle& handle) {
  const std::lock_guard<std::mutex> held(mutex_);
  if (late_ != nullptr && late_->is_done && !late_->opens(context, handle)) {
    jobs_.push_back(std::make_shared<Job>(Job{.garbage = std::move(std::exchange(late_, nullptr)->mapping)}));
  }
}

Result<Mapping> Mapper::open(const Context& context, const CUipcMemHandle& handle) {
  WEFT_TRY(start());
  prepare_to_open(context, handle);
  std::unique_lock<std::mutex> held(mutex_);
  if (is_held_up_ || (late_ != nullptr && !late_->opens(context, handle))) {
    return held_up();
  }
  std::shared_ptr<Job> job = std::exchange(late_, nullptr);
  if (job == nullptr) {
    job = std::make_shared<Job>(Job{.context = &context, .handle = handle});
    jobs_.push_back(job);
    changed_.notify_all();
  }
  if (!changed_.wait_for(held, kPatience, [&] { return job->is_done; })) {
    const bool has_begun = std::erase(jobs_, job) == 0;
    late_ = has_begun ? job : nullptr;
    give_up();
    return held_up();
  }
  WEFT_TRY(job->status);
  return std::move(job->mapping);
}

Status Mapper::start() {
  if (!thread_.joinable()) {
    Result<std::thread> started = start_thread("weft mapper", [this] { run(); });
    WEFT_TRY(started.status());
    thread_ = std::move(*started);
  }
  return {};
}

void Mapper::dispose(std::shared_ptr<void> garbage) {
  if (!start().ok()) {
    return;  // which closes it here
  }
  const std::lock_guard<std::mutex> held(mutex_);
  jobs_.push_back(std::make_shared<Job>(Job{.garbage = std::move(garbage)}));
}

void Mapper::close_now() {
  std::unique_lock<std::mutex> held(mutex_);
  if (is_closing_postponed_ || jobs_.empty()) {
    return;
  }
  may_close_ = true;
  changed_.notify_all();
  while (!is_held_up_ && (!jobs_.empty() || activity_ != Activity::kNone)) {
    if (!changed_.wait_for(held, kPatience, [&, before = jobs_done_] { return jobs_done_ != before; })) {
      give_up();
    }
  }
  may_close_ = false;
}

// The caller's next CUDA call may never return, so this is the last chance to say why.
void Mapper::give_up() {
  is_held_up_ = activity_ != Activity::kNone;
  if (activity_ == Activity::kClosing && !std::exchange(has_explained_, true)) {
    report(
        "closing a CUDA IPC mapping waits for this process's kernels, and holds up its other CUDA calls; "
        "if a kernel waits for a transfer, set WEFT_GPU_MAPPED_BYTES=1");
  }
}

void Mapper::postpone_closing(bool is_postponed) {
  const std::lock_guard<std::mutex> held(mutex_);
  is_closing_postponed_ = is_postponed;
}

bool Mapper::has_closes_left() {
  const std::lock_guard<std::mutex> held(mutex_);
  return std::ranges::any_of(jobs_, &Job::closes);
}

Mapper::Jobs::iterator Mapper::next_job() {
  return may_close_ ? jobs_.begin() : std::ranges::find_if_not(jobs_, &Job::closes);
}

void Mapper::run() {
  std::unique_lock<std::mutex> held(mutex_);
  while (true) {
    changed_.wait(held, [&] { return is_stopping_ || next_job() != jobs_.end(); });
    if (jobs_.empty()) {
      return;
    }
    const auto next = next_job();
    const std::shared_ptr<Job> job = std::move(*next);
    jobs_.erase(next);
    activity_ = job->closes() ? Activity::kClosing : Activity::kOpening;
    held.unlock();
    if (job->closes()) {
      job->garbage.reset();
    } else {
      const CurrentContext current = job->context->enter();
      job->mapping = std::make_unique<Owned<CUdeviceptr>>();
      job->status = job->context->map(*job->mapping, job->handle);
    }
    held.lock();
    job->is_done = true;
    ++jobs_done_;
    activity_ = Activity::kNone;
    is_held_up_ = false;
    changed_.notify_all();
  }
}

}  // namespace weft::device
