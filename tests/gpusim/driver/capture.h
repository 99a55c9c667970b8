#pragma once

#include <optional>

#include "tests/gpusim/driver/graph.h"

namespace weft::gpusim {

struct Capture;

// Where a captured stream stands, or an event that was recorded in one: what comes next depends on these
// nodes.
struct CapturePoint {
  std::shared_ptr<Capture> capture;
  std::vector<CUgraphNode> nodes;
};

// Empty unless the stream is captured. Fails the call if its capture has been invalidated, or if it is the
// legacy stream and would have to wait for a captured one.
std::optional<CapturePoint> capture_point(const Stream& stream);
bool is_being_captured(const Graph& graph);

// Queues the step, or adds it to the graph that the stream is captured into.
void submit(Stream& stream, Step step);

// Makes a stream wait for an event that was recorded in a capture, which draws the stream into that capture.
void join_capture(const Stream& stream, const CapturePoint& point);

// For a stream that is destroyed.
void abandon_capture(const Stream& stream);

// These fail the call, and invalidate the captures that it conflicts with.
[[noreturn]] void refuse_in_capture(Capture& capture, CUresult result, std::string_view reason);
void require_not_captured(const Stream& stream);
void require_no_capture_in(const Context& context);
// For what cuThreadExchangeStreamCaptureMode calls "potentially unsafe": allocating, freeing and waiting.
void require_capture_mode_allows();
void require_may_wait_for(const Stream& stream);

}  // namespace weft::gpusim
