#include "tests/gpusim/ordering/history.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "host/base/robust_lock.h"
#include "host/base/text.h"

namespace weft::gpusim {
namespace {

// A process loses this link with its memory, before it closes the files by which others see it die.
bool is_running(int process) {
  char first = 0;
  return readlink(concat("/proc/", process, "/exe").c_str(), &first, 1) > 0;
}

}  // namespace

void History::initialize_once() {
  State expected = State::kZeros;
  if (state_.compare_exchange_strong(expected, State::kInitializing)) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
    pthread_mutexattr_destroy(&attributes);
    state_ = State::kReady;
  }
  while (state_ != State::kReady) {
    std::this_thread::yield();
  }
}

void History::lock() {
  if (lock_robustly(mutex_) == EOWNERDEAD) {
    // Anything may be half written, so all is forgotten.
    tags_.fill({});
    message_count_ += kMessages;
    released_to_system_ = {};
    released_to_card_.fill({});
    pthread_mutex_consistent(&mutex_);
  }
}

Cell& History::cell(std::uint64_t memory, std::uint64_t offset) {
  constexpr std::uint64_t kScatter = 0x9e3779b97f4a7c15;
  const std::uint64_t number = offset / kLineBytes;
  const std::size_t set = ((memory * kScatter >> 32) + number) % kSets;
  auto& tags = tags_[set];
  auto* tag = std::find_if(tags.begin(), tags.end(), [&](const LineTag& way) {
    return way.memory == memory && way.number == number && way.last_use != 0;
  });
  if (tag == tags.end()) {
    tag = std::min_element(tags.begin(), tags.end(), [](const LineTag& left, const LineTag& right) {
      return left.last_use < right.last_use;
    });
    lines_[tag - tags.begin()][set] = {};
  }
  *tag = {memory, number, ++uses_};
  return lines_[tag - tags.begin()][set][offset % kLineBytes / kWordBytes];
}

std::uint32_t History::post(const Message& message) {
  message_count_ = std::max(message_count_ + 1, 1U);
  messages_[message_count_ % kMessages] = {message_count_, message};
  return message_count_;
}

const Message* History::find_message(std::uint32_t number) const {
  const PostedMessage& posted = messages_[number % kMessages];
  const bool is_recent = message_count_ - number < kMessages;
  return number != 0 && posted.number == number && is_recent ? &posted.message : nullptr;
}

Agent History::begin_launch(std::string_view kernel) {
  const Agent launch(++launch_count_);
  LaunchRecord& record = launches_[launch.launch() % kLaunches];
  record = {launch, getpid(), false, {}};
  kernel.copy(record.kernel, sizeof record.kernel - 1);
  return launch;
}

// The end of a kernel also passes on what it has acquired from others on its card.
void History::end_launch(Agent launch, int card) {
  released_to_card_[card].add(VectorClock::of(launch, advance()));
  released_to_system_.add(released_to_card_[card]);
  if (LaunchRecord& record = launches_[launch.launch() % kLaunches]; record.launch == launch) {
    record.has_ended = true;
  }
}

std::optional<std::string> History::describe_launch(Agent warp) const {
  const LaunchRecord& record = launches_[warp.launch() % kLaunches];
  if (!record.launch.includes(warp) || (!record.has_ended && !is_running(record.process))) {
    return std::nullopt;
  }
  return concat("kernel ", record.kernel,
                record.process == getpid() ? "" : concat(" of process ", record.process));
}

}  // namespace weft::gpusim
