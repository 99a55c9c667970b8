#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/deadline.h"

namespace weft::launcher {

// Merges several streams of bytes into one, keeping each line in one piece.
//
// An unfinished line is held back until it looks like a prompt, grows too long, or its stream ends. Once its
// start is out, the other streams wait for its end. They do not wait for ever, since its writer may be
// waiting for them: after kPatience, a newline is put between the two.
class LineMerger {
 public:
  static constexpr std::chrono::milliseconds kPromptDelay{100};
  static constexpr std::chrono::seconds kPatience{2};
  static constexpr std::size_t kMaxHeldBytes = std::size_t{1} << 20;

  using Writer = std::function<void(std::string_view)>;
  using Timer = std::function<Time()>;

  explicit LineMerger(Writer write, Timer now = time_now) : write_(std::move(write)), now_(std::move(now)) {}

  // Returns the new stream's number.
  std::size_t add_stream();

  bool has_room(std::size_t stream) const { return streams_[stream].held.size() < kMaxHeldBytes; }
  void add(std::size_t stream, std::string_view bytes);
  void end(std::size_t stream) { streams_[stream].ended = true; }

  // Writes all that is due.
  void flush();

  // When flush() will have more to write, if nothing is added until then.
  Time next_due() const;

  // Finishes the last line, if there is an unfinished one.
  void close_line();

 private:
  struct Stream {
    std::string held;
    std::size_t whole_bytes = 0;  // the part of `held` up to its last newline
    Time prompt_time = kNever;    // when the rest is taken for a prompt
    bool ended = false;
  };

  Time due_time(std::size_t stream) const;
  void write_from(std::size_t stream);

  Writer write_;
  Timer now_;
  std::vector<Stream> streams_;
  std::optional<std::size_t> open_line_;  // the stream whose line is partly written
  Time protected_until_;
};

}  // namespace weft::launcher
