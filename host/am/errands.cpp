#include "host/am/errands.h"

namespace weft::am {

void Errands::add(std::function<void()> work, unsigned level) {
  queue_.push_back({std::move(work), level});
  stay_in(lane_.tasks());
}

void Errands::add(Callback callback, Status outcome, unsigned level) {
  add([callback = std::move(callback), outcome = std::move(outcome)] { callback(outcome); }, level);
}

void Errands::run_all() {
  while (!empty()) {
    const Errand errand = std::move(queue_.front());
    queue_.pop_front();
    level_ = errand.level;
    try {
      errand.work();
    } catch (...) {
      failures_.add(failure_of_exception("deferred work or a completion callback"));
    }
    clean_up_();
  }
  level_ = 0;
}

bool Errands::advance() {
  if (!lane_.may_run_program_code()) {
    return false;
  }
  const bool had_work = !empty();
  run_all();
  unlink();
  return had_work;
}

}  // namespace weft::am
