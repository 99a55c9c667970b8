#pragma once

#include <array>
#include <optional>

#include "device/stream/station.h"
#include "device/stream/stream_name.h"
#include "host/rma/window.h"
#include "host/stream/scheduler.h"

namespace weft::device::stream {

using weft::stream::Api;
using weft::stream::Handle;
using weft::stream::Work;

// Both are zero unless a stream is being captured.
struct Capture {
  CUgraph graph = nullptr;
  cuuint64_t id = 0;
};

// Where a call is queued. It holds for the length of that call.
struct Venue {
  const Context& context() const { return station->context(); }
  bool is_captured() const { return capture.graph != nullptr; }

  CUstream stream = nullptr;
  StreamName name;  // of the stream that gets the failures
  Station* station = nullptr;
  Capture capture;
  Api api = Api::kNative;
  std::array<std::optional<rma::WindowId>, 2> windows;  // in which the call's buffers are known to lie
};

}  // namespace weft::device::stream
