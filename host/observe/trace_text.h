#pragma once

#include <string>
#include <string_view>

#include "host/observe/clock_map.h"
#include "host/observe/timeline.h"
#include "host/peers/peer_table.h"

namespace weft {

// One rank's timeline in the JSON of Chrome's Trace Event Format. Each event is one line that starts with a
// comma, so the whole lines of any ranks can follow each other.
class TraceText {
 public:
  // The timeline has stopped.
  TraceText(const Timeline& timeline, const PeerTable& peers, int rank, int job_size, const ClockMap& clock);

  // The next part of the text, which need not end a line. Empty at the end.
  std::string take(std::size_t most_bytes);

 private:
  void add_names();
  void add_event(const Timeline::Event& event);
  std::int64_t track_of(std::uint32_t thread) const;
  std::string microseconds_between(Timeline::Clock::time_point start, Timeline::Clock::time_point end) const;
  std::string microseconds_at(Timeline::Clock::time_point time) const;

  const Timeline& timeline_;
  const PeerTable& peers_;
  int rank_;
  int job_size_;
  ClockMap clock_;
  std::size_t next_event_ = 0;
  std::string pending_;
};

// What comes before and after the ranks' lines.
std::string trace_opening();
std::string trace_closing();
// A line that puts a notice at the start of a rank's timeline.
std::string trace_notice(int rank, std::string_view text);

// In quotes. A byte that is no part of valid UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text);

}  // namespace weft
