#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/base/status.h"
#include "host/peers/peer.h"

namespace weft {

// One process's trace events, in the order in which they began. It keeps the first ones that fit.
class Timeline {
 public:
  using Clock = std::chrono::steady_clock;

  struct Event {
    const char* name = nullptr;
    Clock::time_point start;
    Clock::time_point end = Clock::time_point::max();  // of a span, once it has ended
    std::uint64_t size_bytes = 0;                      // of an instant
    std::optional<Peer> peer;                          // only an instant has one
    std::uint32_t thread = 0;                          // an index into thread_names()
  };

  static_assert(sizeof(Event) == 48, "the help of WEFT_TRACE_EVENTS gives the size");

  // Until this call it records nothing.
  Status start(std::size_t capacity_events);
  // Later events are neither kept nor counted as dropped.
  void stop();

  void add_instant(const char* static_name, Peer peer, std::size_t size_bytes);
  // Gives a mark for end_span(). A span that began in time keeps its end, however full the timeline gets.
  // One without a name is not recorded.
  std::size_t begin_span(const char* static_name);
  void end_span(std::size_t mark);

  std::span<const Event> events() const { return events_; }
  std::span<const std::string> thread_names() const { return thread_names_; }
  Clock::time_point stopped_at() const { return stopped_at_; }
  std::uint64_t dropped() const { return dropped_; }
  Clock::time_point first_drop() const { return first_drop_; }

 private:
  // Null if the event is not kept.
  Event* add(const char* static_name);
  std::uint32_t index_of_this_thread();

  bool is_running_ = false;
  std::size_t capacity_events_ = 0;
  std::vector<Event> events_;
  std::vector<std::string> thread_names_;
  std::unordered_map<std::int32_t, std::uint32_t> thread_indexes_;  // by the system's number
  Clock::time_point stopped_at_;
  std::uint64_t dropped_ = 0;
  Clock::time_point first_drop_;
};

}  // namespace weft
