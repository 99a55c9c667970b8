#include <poll.h>

#include <algorithm>

#include "host/engine/lane.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr auto kPeerCheckInterval = 20ms;
constexpr std::uint32_t kProgressCallsPerClockReading = 256;

class AnyRequest final : public Awaited {
 public:
  explicit AnyRequest(std::span<Request* const> requests) : requests_(requests) {}

  std::string describe() const override {
    return concat("any of ", requests_.size(), " requests, the first a ", requests_.front()->describe());
  }

  Status obstacle() override {
    const bool hopeful = std::any_of(requests_.begin(), requests_.end(),
                                     [](Request* request) { return request->obstacle().ok(); });
    return hopeful ? Status() : requests_.front()->obstacle();
  }

 private:
  std::span<Request* const> requests_;
};

class Flushing final : public Awaited {
 public:
  std::string describe() const override { return "delivery of the last messages"; }
};

}  // namespace

bool Lane::progress() {
  bool happened = near_->poll();
  if (far_) {
    happened |= far_->poll();
  }
  if (!backlogged_.empty()) [[unlikely]] {
    happened |= drain_backlogs();
  }
  tasks_.for_each([&](Task& task) { happened |= task.advance(); });
  if (++progress_calls_ % kProgressCallsPerClockReading == 0) [[unlikely]] {
    check_peers_if_due();
  }
  return happened;
}

void Lane::progress_politely() {
  if (progress()) {
    polling_spell_ = {};
  } else if (!idler_.spin(polling_spell_)) {
    polling_spell_ = {};  // it must never grow long enough for a sleep
    idler_.yield(polling_spell_);
  }
}

Status Lane::wait_for_pending(Request& request) {
  if (Status obstacle = wait_until(request, [&] { return request.done(); }); !obstacle.ok()) {
    request.abandon(std::move(obstacle));
  }
  return request.status();
}

std::size_t Lane::wait_any(std::span<Request* const> requests) {
  const auto first_done = [&] {
    return std::find_if(requests.begin(), requests.end(), [](Request* request) { return request->done(); });
  };
  AnyRequest awaited(requests);
  if (Status obstacle = wait_until(awaited, [&] { return first_done() != requests.end(); }); !obstacle.ok()) {
    requests.front()->abandon(std::move(obstacle));
  }
  return static_cast<std::size_t>(first_done() - requests.begin());
}

Status Lane::flush() {
  Flushing awaited;
  return wait_until(awaited,
                    [&] { return backlogged_.empty() && near_->flush() && (!far_ || far_->flush()); });
}

Status Lane::idle(Awaited& awaited, Idler::Spell& spell, FunctionRef<bool()> done) {
  WEFT_TRY(awaited.obstacle());
  if (const std::chrono::nanoseconds limit = idler_.yield(spell); limit != 0ns && !sleep(limit, done)) {
    spell = {};
  }
  return {};
}

// False if there turned out to be work.
bool Lane::sleep(std::chrono::nanoseconds limit, FunctionRef<bool()> done) {
  std::array<pollfd, 2> descriptors{};
  bool may_sleep = true;
  for (std::size_t index = 0; index < transports_.size(); ++index) {
    may_sleep &= transports_[index]->prepare_to_sleep();
    descriptors[index] = {.fd = transports_[index]->sleep_descriptor(), .events = POLLIN};
  }
  // Whoever acted before the doorbells were armed has not rung, so look once more.
  const bool is_idle = !progress() && !done();
  if (may_sleep && is_idle) {
    const timespec timeout{.tv_sec = limit / 1s, .tv_nsec = (limit % 1s).count()};
    ppoll(descriptors.data(), transports_.size(), &timeout, nullptr);
  }
  for (Transport* transport : transports_) {
    transport->wake_up();
  }
  check_peers();
  return is_idle;
}

void Lane::check_peers() {
  next_peer_check_ = Idler::Clock::now() + kPeerCheckInterval;
  for (Transport* transport : transports_) {
    transport->check_peers();
  }
}

void Lane::check_peers_if_due() {
  if (Idler::Clock::now() >= next_peer_check_) {
    check_peers();
  }
}

}  // namespace weft
