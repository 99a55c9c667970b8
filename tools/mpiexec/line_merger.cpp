#include "tools/mpiexec/line_merger.h"

namespace weft::launcher {
namespace {

constexpr Time kAtOnce{};
// What stdio writes to a pipe when its buffer fills, wherever in a line that happens.
constexpr std::size_t kBlockBytes = 4096;

}  // namespace

std::size_t LineMerger::add_stream() {
  streams_.emplace_back();
  return streams_.size() - 1;
}

void LineMerger::add(std::size_t stream, std::string_view bytes) {
  Stream& source = streams_[stream];
  if (const std::size_t newline = bytes.rfind('\n'); newline != std::string_view::npos) {
    source.whole_bytes = source.held.size() + newline + 1;
  }
  source.held.append(bytes);
  const bool is_full_buffer = bytes.size() % kBlockBytes == 0;
  source.prompt_time = is_full_buffer ? kNever : std::min(source.prompt_time, now_() + kPromptDelay);
}

void LineMerger::flush() {
  // Starting with the open line lets it end before anyone's patience is tested.
  const std::size_t first = open_line_.value_or(0);
  for (std::size_t step = 0; step < streams_.size(); ++step) {
    const std::size_t stream = (first + step) % streams_.size();
    while (!streams_[stream].held.empty() && due_time(stream) <= now_()) {
      write_from(stream);
    }
  }
}

Time LineMerger::next_due() const {
  Time earliest = kNever;
  for (std::size_t stream = 0; stream < streams_.size(); ++stream) {
    earliest = std::min(earliest, due_time(stream));
  }
  return earliest;
}

void LineMerger::close_line() {
  if (open_line_) {
    write_("\n");
    open_line_.reset();
  }
}

Time LineMerger::due_time(std::size_t stream) const {
  const Stream& source = streams_[stream];
  if (source.held.empty()) {
    return kNever;
  }
  if (open_line_ == stream) {
    return kAtOnce;
  }
  const bool is_ready = source.whole_bytes > 0 || source.ended || !has_room(stream);
  if (open_line_ && !streams_[*open_line_].ended) {
    return is_ready ? protected_until_ : kNever;
  }
  return is_ready ? kAtOnce : source.prompt_time;
}

void LineMerger::write_from(std::size_t stream) {
  Stream& source = streams_[stream];
  const bool continues_line = open_line_ == stream;
  if (!continues_line) {
    close_line();
  }
  const bool ends_line = source.whole_bytes > 0;
  const std::size_t size_bytes = ends_line ? source.whole_bytes : source.held.size();
  write_(std::string_view(source.held).substr(0, size_bytes));
  source.held.erase(0, size_bytes);
  source.whole_bytes = 0;

  if (ends_line) {
    open_line_.reset();
    if (source.prompt_time != kNever) {
      source.prompt_time = source.held.empty() ? kNever : now_() + kPromptDelay;
    }
    return;
  }
  open_line_ = stream;
  // A long line that is still flowing keeps its turn; a progress bar does not.
  if (!continues_line || size_bytes >= kBlockBytes) {
    protected_until_ = now_() + kPatience;
  }
}

}  // namespace weft::launcher
