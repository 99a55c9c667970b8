#include "ml/group/roster.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "ml/group/engine.h"

namespace weft::ml {
namespace {

using namespace std::chrono_literals;

constexpr Timeout kAMoment = 1s;

void wait_for(Timeout patience, FunctionRef<bool()> done) {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (!done() && std::chrono::steady_clock::now() < end) {
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace

Roster& Roster::of_this_process() {
  static std::atomic<Roster*> latest = nullptr;
  Roster* known = latest.load();
  if (known != nullptr && known->process_ == getpid()) {
    return *known;
  }
  std::unique_ptr<Roster> made(new Roster(getpid()));
  return latest.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

void Roster::add(std::shared_ptr<Engine> engine) {
  // Many programs end without destroying their groups, and the others must not take that for a death.
  static std::once_flag once;
  std::call_once(once, [] { std::atexit([] { leave_all_communicators(kAMoment); }); });
  const std::lock_guard<std::mutex> held(mutex_);
  engines_.push_back(std::move(engine));
}

void Roster::reap(Gpu gpu) {
  std::vector<std::shared_ptr<Engine>> spent;  // they go after the lock
  const std::lock_guard<std::mutex> held(mutex_);
  const auto may_hold_up_the_gpu = [](const std::shared_ptr<Engine>& engine) {
    return engine->stream_calls().uses_gpu() && !engine->is_at_rest();
  };
  const bool may_wait = gpu == Gpu::kMayWait && std::ranges::none_of(engines_, may_hold_up_the_gpu);
  for (std::shared_ptr<Engine>& engine : engines_) {
    if (engine.use_count() == 1 && (may_wait || !engine->stream_calls().uses_gpu()) && engine->is_spent()) {
      spent.push_back(std::move(engine));
    }
  }
  std::erase(engines_, nullptr);
}

void Roster::leave_all(Timeout patience) {
  std::unique_lock<std::mutex> held(mutex_);
  const std::vector<std::shared_ptr<Engine>> engines = engines_;
  held.unlock();
  wait_for(patience, [&] { return std::ranges::all_of(engines, &Engine::is_at_rest); });
  wait_for(kAMoment, [&] { return std::ranges::none_of(engines, &Engine::has_sends); });
  for (const std::shared_ptr<Engine>& engine : engines) {
    engine->abort("has exited");
  }
  // Callbacks may need an interpreter that is about to go.
  wait_for(kAMoment, [&] { return std::ranges::none_of(engines, &Engine::has_callbacks); });
}

}  // namespace weft::ml
