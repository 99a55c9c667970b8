#include "host/observe/trace_text.h"

#include <array>
#include <cstdio>

#include "host/base/system.h"

namespace weft {
namespace {

// Viewers keep number 0 for the kernel.
int process_of(int rank) {
  return rank + 1;
}

// Not printf's "%f", whose decimal point follows the program's locale.
std::string microseconds(std::chrono::nanoseconds time) {
  const std::int64_t count = std::max<std::int64_t>(time.count(), 0);
  return concat(count / 1000, '.', std::to_string(1000 + count % 1000).substr(1));
}

std::string line(int rank, std::int64_t track, char phase, std::string_view name, std::string_view rest) {
  return concat(R"(,{"pid":)", process_of(rank), R"(,"tid":)", track, R"(,"ph":")", phase, R"(","name":)",
                json_string(name), ',', rest, "}\n");
}

std::string naming(std::string_view name) {
  return concat(R"("args":{"name":)", json_string(name), '}');
}

std::string notice_at(int rank, std::string_view time, std::string_view text) {
  return line(rank, process_of(rank), 'i', text, concat(R"("s":"p","ts":)", time));
}

// The length of the character of several bytes at the front of `text`, or 0 (RFC 3629, section 4).
std::size_t utf8_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = lead >= 0xf0 ? 4 : (lead >= 0xe0 ? 3 : 2);
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) {
    return 0;
  }
  std::uint32_t code = lead & (0x7fU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) {
      return 0;
    }
    code = code << 6 | (next & 0x3f);
  }
  constexpr std::array<std::uint32_t, 3> kLeastCodes = {0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLeastCodes[length - 2] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

TraceText::TraceText(const Timeline& timeline, const PeerTable& peers, int rank, int job_size,
                     const ClockMap& clock)
    : timeline_(timeline), peers_(peers), rank_(rank), job_size_(job_size), clock_(clock) {
  add_names();
  if (timeline.dropped() != 0) {
    pending_ += notice_at(rank, microseconds_at(timeline.first_drop()),
                          concat(timeline.dropped(), " later events dropped: raise WEFT_TRACE_EVENTS"));
  }
}

std::string TraceText::take(std::size_t most_bytes) {
  while (pending_.size() < most_bytes && next_event_ < timeline_.events().size()) {
    add_event(timeline_.events()[next_event_++]);
  }
  std::string piece = pending_.substr(0, most_bytes);
  pending_.erase(0, piece.size());
  return piece;
}

void TraceText::add_names() {
  std::string name = concat("rank ", rank_, " on ", host_name());
  if (clock_.uncertainty.count() != 0) {
    name += concat(" (clock within ", microseconds(clock_.uncertainty), " us)");
  }
  pending_ += line(rank_, process_of(rank_), 'M', "process_name", naming(name));
  for (std::uint32_t thread = 0; thread < timeline_.thread_names().size(); ++thread) {
    pending_ += line(rank_, track_of(thread), 'M', "thread_name", naming(timeline_.thread_names()[thread]));
  }
}

void TraceText::add_event(const Timeline::Event& event) {
  std::string rest = concat(R"("ts":)", microseconds_at(event.start));
  if (event.peer) {
    rest += concat(R"(,"s":"t","args":{"peer":)", rank_in_job(peers_[*event.peer].process), R"(,"bytes":)",
                   event.size_bytes, '}');
  } else {
    rest +=
        concat(R"(,"dur":)", microseconds_between(event.start, std::min(event.end, timeline_.stopped_at())));
  }
  pending_ += line(rank_, track_of(event.thread), event.peer ? 'i' : 'X', event.name, rest);
}

// Unique in the job, as the system's numbers are not across machines.
std::int64_t TraceText::track_of(std::uint32_t thread) const {
  return process_of(rank_) + std::int64_t{thread} * job_size_;
}

std::string TraceText::microseconds_between(Timeline::Clock::time_point start,
                                            Timeline::Clock::time_point end) const {
  return microseconds(clock_(end.time_since_epoch()) - clock_(start.time_since_epoch()));
}

std::string TraceText::microseconds_at(Timeline::Clock::time_point time) const {
  return microseconds(clock_(time.time_since_epoch()));
}

std::string trace_opening() {
  const std::string first = line(0, process_of(0), 'M', "process_name", naming("rank 0"));
  return concat(R"({"displayTimeUnit":"ns","traceEvents":[)", '\n', first.substr(1));
}

std::string trace_closing() {
  return "]}\n";
}

std::string trace_notice(int rank, std::string_view text) {
  return notice_at(rank, "0", text);
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = byte < 0x80 ? 1 : utf8_length(text);
    // Perfetto shows "\u" escapes as they are, so they are the last resort.
    if (length == 0) {
      quoted += "\xef\xbf\xbd";
    } else if (byte == '"' || byte == '\\') {
      quoted += concat('\\', text.front());
    } else if (byte < 0x20) {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", byte);
      quoted += escape.data();
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + '"';
}

}  // namespace weft
