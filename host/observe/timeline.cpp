#include "host/observe/timeline.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <limits>
#include <new>

namespace weft {
namespace {

constexpr std::size_t kNoMark = std::numeric_limits<std::size_t>::max();

std::string name_of_this_thread() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

}  // namespace

Status Timeline::start(std::size_t capacity_events) {
  // Growing later would show in the trace as a pause. Pages that are never touched cost nothing.
  try {
    events_.reserve(capacity_events);
  } catch (const std::bad_alloc&) {
    return error(Code::kOutOfResources, "no memory for a trace of ", capacity_events,
                 " events; lower WEFT_TRACE_EVENTS");
  }
  capacity_events_ = capacity_events;
  is_running_ = true;
  index_of_this_thread();  // its track comes first
  return {};
}

void Timeline::stop() {
  if (std::exchange(is_running_, false)) {
    stopped_at_ = Clock::now();
  }
}

void Timeline::add_instant(const char* static_name, Peer peer, std::size_t size_bytes) {
  if (Event* event = add(static_name)) {
    event->peer = peer;
    event->size_bytes = size_bytes;
  }
}

std::size_t Timeline::begin_span(const char* static_name) {
  return static_name == nullptr || add(static_name) == nullptr ? kNoMark : events_.size() - 1;
}

void Timeline::end_span(std::size_t mark) {
  if (mark != kNoMark && is_running_) {
    events_[mark].end = Clock::now();
  }
}

Timeline::Event* Timeline::add(const char* static_name) {
  if (!is_running_) {
    return nullptr;
  }
  if (events_.size() == capacity_events_) {
    if (dropped_++ == 0) {
      first_drop_ = Clock::now();
    }
    return nullptr;
  }
  Event& event = events_.emplace_back();
  event.name = static_name;
  event.thread = index_of_this_thread();
  event.start = Clock::now();
  return &event;
}

std::uint32_t Timeline::index_of_this_thread() {
  thread_local const std::int32_t number = gettid();
  const auto [entry, is_new] = thread_indexes_.try_emplace(number, thread_names_.size());
  if (is_new) {
    thread_names_.push_back(name_of_this_thread());
  }
  return entry->second;
}

}  // namespace weft
