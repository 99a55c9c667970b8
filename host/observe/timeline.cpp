#include "host/observe/timeline.h"

#include <unistd.h>

#include <limits>

namespace weft {
namespace {

constexpr std::size_t kNoMark = std::numeric_limits<std::size_t>::max();

std::int32_t this_thread() {
  thread_local const std::int32_t thread = gettid();
  return thread;
}

}  // namespace

void Timeline::start(std::size_t capacity_events) {
  // Growing later would show in the trace as a pause. Pages that are never touched cost nothing.
  events_.reserve(capacity_events);
  capacity_events_ = capacity_events;
  is_running_ = true;
}

void Timeline::add_instant(const char* static_name, Peer peer, std::size_t size_bytes) {
  if (Event* event = add(static_name)) {
    event->peer = peer;
    event->size_bytes = size_bytes;
  }
}

std::size_t Timeline::begin_span(const char* static_name) {
  return add(static_name) == nullptr ? kNoMark : events_.size() - 1;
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
  event.thread = this_thread();
  event.start = Clock::now();
  return &event;
}

}  // namespace weft
