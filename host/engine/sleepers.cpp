#include "host/engine/sleepers.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>
#include <utility>

#include "host/base/descriptor.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

// Negative if the process is out of descriptors. The thread's sleeps then end by their time limit.
int alarm_of_this_thread() {
  // Not a Descriptor alone: an exit handler may wait after the main thread's objects are destroyed.
  thread_local bool has_ended = false;
  struct Alarm {
    Descriptor descriptor{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    Alarm() = default;
    Alarm(const Alarm&) = delete;
    Alarm& operator=(const Alarm&) = delete;
    ~Alarm() { has_ended = true; }
  };
  if (has_ended) {
    return -1;
  }
  thread_local const Alarm alarm;
  return alarm.descriptor.get();
}

}  // namespace

struct Sleepers::Sleeper : ListNode {
  const Awaited* awaited = nullptr;
  int alarm = -1;
  bool woken = false;
};

void Sleepers::sleep(LaneLock& lock, const Awaited& awaited, std::span<const int> descriptors,
                     std::chrono::nanoseconds limit) {
  Sleeper sleeper;
  sleeper.awaited = &awaited;
  sleeper.alarm = lock.is_enabled() ? alarm_of_this_thread() : -1;
  std::array<pollfd, kMostDescriptors + 1> polled{{{.fd = sleeper.alarm, .events = POLLIN}}};
  for (std::size_t index = 0; index < descriptors.size(); ++index) {
    polled[index + 1] = {.fd = descriptors[index], .events = POLLIN};
  }

  const bool listens = !descriptors.empty();
  has_listener_ = has_listener_ || listens;
  sleepers_.push_back(sleeper);
  {
    const LaneLock::Pause pause(lock);
    const timespec timeout{.tv_sec = limit / 1s, .tv_nsec = (limit % 1s).count()};
    ppoll(polled.data(), descriptors.size() + 1, &timeout, nullptr);
  }
  has_listener_ = has_listener_ && !listens;
  if (sleeper.woken) {
    eventfd_t rings = 0;
    eventfd_read(sleeper.alarm, &rings);
  }
}

void Sleepers::wake_the_served() {
  sleepers_.for_each([](ListNode& node) {
    auto& sleeper = static_cast<Sleeper&>(node);
    if (sleeper.awaited->may_be_over()) {
      wake(sleeper);
    }
  });
}

void Sleepers::wake_all() {
  sleepers_.for_each([](ListNode& node) { wake(static_cast<Sleeper&>(node)); });
}

void Sleepers::hand_over() {
  wake_the_served();
  if (!has_listener_ && !empty()) {
    wake(static_cast<Sleeper&>(*sleepers_.first()));
  }
}

void Sleepers::wake(Sleeper& sleeper) {
  if (!std::exchange(sleeper.woken, true)) {
    eventfd_write(sleeper.alarm, 1);
  }
}

}  // namespace weft
