#include "ml/group/helpers.h"

#include "host/base/thread.h"

namespace weft::ml {

Helpers::~Helpers() {
  {
    const std::lock_guard<std::mutex> held(mutex_);
    is_stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    thread.join();
  }
}

void Helpers::post(std::function<void()> job) {
  const std::lock_guard<std::mutex> held(mutex_);
  jobs_.push_back(std::move(job));
  find_a_thread();
}

bool Helpers::are_idle() const {
  const std::lock_guard<std::mutex> held(mutex_);
  return busy_ == 0 && jobs_.empty();
}

void Helpers::find_a_thread() {
  if (busy_ < threads_.size()) {
    changed_.notify_one();
  } else if (Result<std::thread> started = start_thread("weft helper", [this] { serve(); }); started.ok()) {
    threads_.push_back(std::move(*started));
  } else {
    report(concat(started.status().message(), "; calls may advance only while they are waited for"));
  }
}

void Helpers::serve() {
  std::unique_lock<std::mutex> held(mutex_);
  while (true) {
    changed_.wait(held, [&] { return is_stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return;
    }
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++busy_;
    if (!jobs_.empty()) {
      find_a_thread();
    }
    held.unlock();
    job();
    job = nullptr;  // what it holds may need the program's locks
    held.lock();
    --busy_;
  }
}

}  // namespace weft::ml
