#include "device/mapper.h"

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
  }
  changed_.notify_all();
  thread_.join();
}

Result<Mapping> Mapper::open(const Context& context, const CUipcMemHandle& handle) {
  WEFT_TRY(start());
  std::unique_lock<std::mutex> held(mutex_);
  if (is_held_up_) {
    return held_up();
  }
  std::shared_ptr<Job> job = std::exchange(late_, nullptr);
  if (job != nullptr && !job->opens(context, handle)) {
    jobs_.push_back(std::make_shared<Job>(Job{.garbage = std::move(job->mapping)}));
    job = nullptr;
  }
  if (job == nullptr) {
    job = std::make_shared<Job>(Job{.context = &context, .handle = handle});
    jobs_.push_back(job);
    changed_.notify_all();
  }
  if (!changed_.wait_for(held, kPatience, [&] { return job->is_done; })) {
    const bool has_begun = std::erase(jobs_, job) == 0;
    late_ = has_begun ? job : nullptr;
    is_held_up_ = is_working_;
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
  changed_.notify_all();
}

void Mapper::wait() {
  std::unique_lock<std::mutex> held(mutex_);
  if (!is_held_up_ && !changed_.wait_for(held, kPatience, [&] { return jobs_.empty() && !is_working_; })) {
    is_held_up_ = is_working_;
  }
}

void Mapper::run() {
  std::unique_lock<std::mutex> held(mutex_);
  while (true) {
    changed_.wait(held, [&] { return is_stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return;
    }
    std::shared_ptr<Job> job = std::move(jobs_.front());
    jobs_.pop_front();
    is_working_ = true;
    held.unlock();
    if (job->context == nullptr) {
      job->garbage.reset();
    } else {
      const CurrentContext current = job->context->enter();
      job->mapping = std::make_unique<Owned<CUdeviceptr>>();
      job->status = job->context->map(*job->mapping, job->handle);
    }
    held.lock();
    job->is_done = true;
    is_working_ = false;
    is_held_up_ = false;
    changed_.notify_all();
  }
}

}  // namespace weft::device
