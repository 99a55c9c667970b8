#include "device/endpoint/launcher.h"

#include <sys/prctl.h>

#include <algorithm>

#include "host/base/thread.h"

namespace weft::device::endpoint {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::nanoseconds;

// A waiting kernel takes a small order in less than this, and in less than a launch costs.
constexpr std::chrono::microseconds kGrace{20};
// The thread keeps looking for so long after the last order, which spares the proxy a system call.
constexpr std::chrono::milliseconds kWakefulness{1};
constexpr std::chrono::milliseconds kLongestNap{1};
constexpr std::chrono::milliseconds kWatchPeriod{100};

}  // namespace

Result<bool> query_stream(const Context& context, CUstream stream) {
  if (!context.alive()) {
    return error(Code::kSystem, "its CUDA context has been reset or destroyed");
  }
  const CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  const CUresult state = context.driver().stream_query(stream);
  if (state == CUDA_ERROR_NOT_READY) {
    return false;
  }
  WEFT_TRY(context.driver().check(state, "its CUDA context has failed"));
  return true;
}

Launcher::~Launcher() {
  if (!thread_.joinable()) {
    return;
  }
  stop();
  thread_.join();
  if (context_.alive()) {
    const CurrentContext current = context_.enter();
    context_.driver().stream_synchronize(stream_.get());
  }
}

Status Launcher::start() {
  WEFT_TRY(context_.create(stream_));
  Result<std::thread> started = start_thread("weft launcher", [this] {
    prctl(PR_SET_TIMERSLACK, 1000UL);  // by default a sleep lasts 50 us longer than asked
    failure_ = run();
    has_failed_.store(!failure_.ok(), std::memory_order_release);
  });
  WEFT_TRY(started.status());
  thread_ = std::move(*started);
  return {};
}

void Launcher::stop() {
  const std::lock_guard<std::mutex> held(mutex_);
  is_stopping_ = true;
  woken_.notify_one();
}

void Launcher::wake() {
  // An update, so that either this sees the thread's flag or the thread's update sees the orders.
  if (is_asleep_.exchange(false, std::memory_order_acq_rel)) {
    const std::lock_guard<std::mutex> held(mutex_);
    woken_.notify_one();
  }
}

void Launcher::sleep_until_woken() {
  std::unique_lock<std::mutex> held(mutex_);
  is_asleep_.exchange(true, std::memory_order_acq_rel);
  woken_.wait_for(held, kWatchPeriod,
                  [&] { return is_stopping_ || !is_asleep_ || executed() < published(); });
  is_asleep_ = false;
}

Status Launcher::run() {
  abi::u64 known = 0;
  Clock::time_point last_order{};
  Clock::time_point last_look = Clock::now();
  while (!is_stopping_) {
    const Clock::time_point now = Clock::now();
    if (now - last_look >= kWatchPeriod) {
      WEFT_TRY(query_stream(context_, stream_.get()).status());
      last_look = now;
    }
    if (const abi::u64 count = published(); count != known || executed() < count) {
      known = count;
      last_order = now;
    }
    if (now - last_order > kWakefulness) {
      sleep_until_woken();
      continue;
    }
    std::this_thread::sleep_for(kGrace);
    if (executed() < known && !is_stopping_) {
      WEFT_TRY(execute());
    }
  }
  return {};
}

// The kernel may have to wait for room on the card, for which a stream's synchronisation would take a core.
Status Launcher::execute() {
  WEFT_TRY(query_stream(context_, stream_.get()).status());
  {
    const CurrentContext current = context_.enter();
    WEFT_TRY(current.status());
    WEFT_TRY(module_.launch_executor(endpoint_, stream_.get()));
  }
  const Clock::time_point start = Clock::now();
  while (!is_stopping_) {
    std::this_thread::sleep_for(std::clamp<nanoseconds>((Clock::now() - start) / 8, kGrace, kLongestNap));
    Result<bool> has_ended = query_stream(context_, stream_.get());
    if (!has_ended.ok() || *has_ended) {
      return has_ended.status();
    }
  }
  return {};
}

// These two only decide when to launch, and guard no data.
abi::u64 Launcher::published() const {
  return std::atomic_ref(board_.published).load(std::memory_order_relaxed);
}

abi::u64 Launcher::executed() const {
  return std::atomic_ref(board_.executed).load(std::memory_order_relaxed);
}

}  // namespace weft::device::endpoint
