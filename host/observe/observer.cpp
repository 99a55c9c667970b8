#include "host/observe/observer.h"

#include "host/observe/recorder.h"

namespace weft {

Observer::Observer() = default;
Observer::~Observer() = default;

Recorder& Observer::turn_on() {
  if (!is_on()) {
    recorder_ = std::make_unique<Recorder>();
  }
  return *recorder_;
}

void Observer::record(Peer peer, Protocol protocol, std::size_t size_bytes) {
  recorder_->note(peer, protocol, size_bytes);
}

std::size_t TraceSpan::begin(Recorder& recorder, const char* static_name) {
  return recorder.timeline().begin_span(static_name);
}

void TraceSpan::end(Recorder& recorder, std::size_t mark) {
  recorder.timeline().end_span(mark);
}

}  // namespace weft
