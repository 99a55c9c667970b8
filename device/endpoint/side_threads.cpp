#include "device/endpoint/side_threads.h"

#include <atomic>

#include "host/base/thread.h"
#include "host/rma/waiting.h"

namespace weft::device::endpoint {
namespace {

constexpr std::chrono::milliseconds kPatience{500};

}  // namespace

Status run_aside(Lane& lane, const Context& context, FunctionRef<Status()> work) {
  if (!context.alive()) {
    return error(Code::kSystem, "its CUDA context has been reset, destroyed, or ended by a kernel's fault");
  }
  Status outcome;
  std::atomic<bool> has_ended = false;
  Result<std::thread> thread = start_thread("weft set-up", [&] {
    const CurrentContext current = context.enter();
    outcome = current.status().ok() ? work() : current.status();
    has_ended = true;
  });
  WEFT_TRY(thread.status());
  rma::await(lane, "the CUDA driver, which may be waiting for the program's kernels",
             [&] { return has_ended.load(); });
  thread->join();
  return outcome;
}

Reaper::~Reaper() {
  if (!thread_.joinable()) {
    return;
  }
  {
    const std::lock_guard<std::mutex> held(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
  run_what_is_due();
}

Status Reaper::start() {
  if (!thread_.joinable()) {
    Result<std::thread> started = start_thread("weft reaper", [this] { serve(); });
    WEFT_TRY(started.status());
    thread_ = std::move(*started);
  }
  return {};
}

void Reaper::run(std::function<void()> work, std::function<void()> afterwards) {
  sequels_.push_back(std::move(afterwards));
  {
    std::unique_lock<std::mutex> held(mutex_);
    queue_.push_back(std::move(work));
    ++unfinished_;
    changed_.notify_all();
    if (!is_held_up_) {
      is_held_up_ = !changed_.wait_for(held, kPatience, [&] { return unfinished_ == 0; });
    }
  }
  run_what_is_due();
}

void Reaper::run_what_is_due() {
  std::unique_lock<std::mutex> held(mutex_);
  const std::size_t not_due = unfinished_;
  held.unlock();
  while (sequels_.size() > not_due) {
    sequels_.front()();
    sequels_.pop_front();
  }
}

void Reaper::serve() {
  std::unique_lock<std::mutex> held(mutex_);
  while (true) {
    changed_.wait(held, [&] { return is_stopping_ || !queue_.empty(); });
    if (queue_.empty()) {
      return;
    }
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    held.unlock();
    work();
    work = nullptr;
    held.lock();
    if (--unfinished_ == 0) {
      is_held_up_ = false;
    }
    changed_.notify_all();
  }
}

}  // namespace weft::device::endpoint
