#include <algorithm>

#include "host/base/flatten.h"
#include "host/engine/lane.h"
#include "host/engine/service_thread.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeerCheckInterval = 20ms;
constexpr std::uint32_t kProgressCallsPerClockReading = 256;
constexpr std::uint32_t kTestsPerSpin = 32;

class AnyRequest final : public Awaited {
 public:
  explicit AnyRequest(std::span<Request* const> requests) : requests_(requests) {}

  std::string describe() const override {
    return concat("any of ", requests_.size(), " requests, the first a ", requests_.front()->describe());
  }

  void list_awaited(std::vector<Peer>& peers) const override {
    if (requests_.size() == 1) {
      requests_.front()->list_awaited(peers);
    }
  }

  Status obstacle() override {
    const bool hopeful = std::any_of(requests_.begin(), requests_.end(),
                                     [](Request* request) { return request->obstacle().ok(); });
    return hopeful ? Status() : requests_.front()->obstacle();
  }

  bool may_be_over() const override {
    return std::any_of(requests_.begin(), requests_.end(), [](Request* request) { return request->done(); });
  }

 private:
  std::span<Request* const> requests_;
};

class Flushing final : public Awaited {
 public:
  std::string describe() const override { return "delivery of the last messages"; }
};

class RaisedFlag {
 public:
  explicit RaisedFlag(bool& flag) : flag_(flag) { flag_ = true; }
  RaisedFlag(const RaisedFlag&) = delete;
  RaisedFlag& operator=(const RaisedFlag&) = delete;
  ~RaisedFlag() { flag_ = false; }

 private:
  bool& flag_;
};

// Gives only an obstacle that still stands. Another thread may have matched a receive since the wait met it,
// and a transfer that has begun must not be abandoned.
template <class Done>
Status wait_for_end_or_obstacle(Lane& lane, Awaited& awaited, Done done) {
  while (!lane.wait_until(awaited, done).ok()) {
    WEFT_TRY(awaited.obstacle());
  }
  return {};
}

}  // namespace

bool Lane::progress() {
  const RaisedFlag inside(in_progress_);
  bool happened = near_->poll();
  if (far_) {
    happened |= far_->poll();
  }
  if (!backlogged_.empty()) [[unlikely]] {
    happened |= drain_backlogs();
  }
  tasks_.for_each([&](Task& task) { happened |= task.advance(); });
  const std::uint32_t count = progress_count() + 1;
  progress_count_.store(count, std::memory_order_relaxed);
  if (count % kProgressCallsPerClockReading == 0) [[unlikely]] {
    check_peers_if_due();
  }
  if (happened && !sleepers_.empty()) [[unlikely]] {
    sleepers_.wake_the_served();
  }
  return happened;
}

void Lane::progress_politely() {
  const bool happened = [&] {
    const RaisedFlag passing(is_passing_by_);
    return progress();
  }();
  // A caller that computes between its tests would pay more for a spin's pause than for the test.
  const bool should_idle = idler_.is_crowded() || ++polling_spell_.spins % kTestsPerSpin == 0;
  if (happened) {
    polling_spell_ = {};
  } else if (should_idle && !idler_.spin(polling_spell_)) {
    polling_spell_ = {};  // it must never grow long enough for a sleep
    if (!idler_.try_yield_untimed(polling_spell_, lock_)) {
      idler_.yield(polling_spell_, lock_);
    }
  }
  share();
}

WEFT_FLATTEN Status Lane::wait_for_pending(Request& request) {
  if (Status obstacle = wait_for_end_or_obstacle(*this, request, [&] { return request.done(); });
      !obstacle.ok()) {
    request.abandon(std::move(obstacle));
  }
  return request.status();
}

std::size_t Lane::wait_any(std::span<Request* const> requests) {
  const auto first_done = [&] {
    return std::find_if(requests.begin(), requests.end(), [](Request* request) { return request->done(); });
  };
  AnyRequest awaited(requests);
  const auto any_is_done = [&] { return first_done() != requests.end(); };
  if (Status obstacle = wait_for_end_or_obstacle(*this, awaited, any_is_done); !obstacle.ok()) {
    requests.front()->abandon(std::move(obstacle));
  }
  return static_cast<std::size_t>(first_done() - requests.begin());
}

bool Lane::is_flushed() {
  return backlogged_.empty() && near_->flush() && (!far_ || far_->flush());
}

Status Lane::flush() {
  Flushing awaited;
  return wait_until(awaited, [&] { return is_flushed(); });
}

[[gnu::noinline]] Status Lane::idle(Wait& wait, FunctionRef<bool()> done) {
  if (idler_.try_yield_untimed(wait.spell, lock_)) {
    return {};
  }
  if (!wait.linked()) {
    wait.since = Idler::Clock::now();
    waits_.push_back(wait);
  }
  WEFT_TRY(wait.awaited->obstacle());
  const std::chrono::nanoseconds limit = idler_.yield(wait.spell, lock_);
  if (limit != 0ns && !sleep(*wait.awaited, limit, [&] { return progress() || done(); })) {
    wait.spell = {};
  }
  return {};
}

// False if there turned out to be work.
bool Lane::sleep(const Awaited& awaited, std::chrono::nanoseconds limit, FunctionRef<bool()> has_work) {
  limit = std::min(limit, sleep_limit_);
  if (sleepers_.has_listener()) {
    if (has_work()) {
      return false;
    }
    // We have ended its shift. To wake others regardless would have the sleepers wake each other forever.
    if (service_ && service_->is_serving() && !service_->is_current()) {
      sleepers_.wake_the_served();
    }
    sleepers_.sleep(lock_, awaited, {}, limit);
    return true;
  }

  std::array<int, Sleepers::kMostDescriptors> descriptors{bell_, -1, -1};
  bool may_sleep = true;
  for (std::size_t index = 0; index < transports_.size(); ++index) {
    may_sleep &= transports_[index]->prepare_to_sleep();
    descriptors[index + 1] = transports_[index]->sleep_descriptor();
  }
  // Whoever acted before the doorbells were armed has not rung, so look once more.
  const bool is_idle = !has_work();
  if (may_sleep && is_idle) {
    // The doorbell also rings for what progress does not see, such as a barrier in shared memory.
    sleepers_.wake_the_served();
    sleepers_.sleep(lock_, awaited, descriptors, limit);
  }
  for (Transport* transport : transports_) {
    transport->wake_up();
  }
  look_around();
  return is_idle;
}

void Lane::look_around() {
  const RaisedFlag inside(in_progress_);
  check_peers();
}

void Lane::check_peers() {
  next_peer_check_ = Idler::Clock::now() + kPeerCheckInterval;
  for (Transport* transport : transports_) {
    transport->check_peers();
  }
  tickers_.for_each([](Ticker& ticker) { ticker.tick(); });
}

[[gnu::noinline]] void Lane::check_peers_if_due() {
  if (Idler::Clock::now() >= next_peer_check_) {
    check_peers();
  }
}

}  // namespace weft
