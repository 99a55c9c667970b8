#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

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
    std::int32_t thread = 0;                           // as the operating system numbers it
  };

  // Until this call it records nothing.
  void start(std::size_t capacity_events);
  // Later events are neither kept nor counted as dropped.
  void stop() { is_running_ = false; }

  void add_instant(const char* static_name, Peer peer, std::size_t size_bytes);
  // Gives a mark for end_span(). A span that began in time keeps its end, however full the timeline gets.
  std::size_t begin_span(const char* static_name);
  void end_span(std::size_t mark);

  std::span<const Event> events() const { return events_; }
  std::uint64_t dropped() const { return dropped_; }
  Clock::time_point first_drop() const { return first_drop_; }

 private:
  // Null if the event is not kept.
  Event* add(const char* static_name);

  bool is_running_ = false;
  std::size_t capacity_events_ = 0;
  std::vector<Event> events_;
  std::uint64_t dropped_ = 0;
  Clock::time_point first_drop_;
};

}  // namespace weft
