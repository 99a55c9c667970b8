#include "tests/gpusim/driver/capture.h"

#include <algorithm>
#include <set>
#include <thread>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {

struct Capture {
  std::shared_ptr<Graph> graph;  // null once the capture has ended
  const Stream* origin;
  std::thread::id thread;
  CUstreamCaptureMode mode;
  std::uint64_t id;
  bool is_invalidated = false;
};

namespace {

struct Captures {
  std::map<const Stream*, CapturePoint> streams;
  std::uint64_t last_id = 0;
};

std::map<const Stream*, CapturePoint>& captured_streams() {
  return instance<Captures>().streams;
}

thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

// The capture of a blocking stream that `stream` would wait for, if it is the legacy stream.
Capture* implicit_capture(const Stream& stream) {
  for (const auto& [other, point] : captured_streams()) {
    if (stream.kind() == Stream::kLegacy && other->kind() == Stream::kBlocking &&
        &other->context() == &stream.context()) {
      return point.capture.get();
    }
  }
  return nullptr;
}

CapturePoint* find_point(const Stream& stream) {
  const auto found = captured_streams().find(&stream);
  return found != captured_streams().end() ? &found->second : nullptr;
}

CapturePoint* find_valid_point(const Stream& stream) {
  if (Capture* capture = implicit_capture(stream)) {
    refuse_in_capture(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream would wait for a blocking stream that is captured");
  }
  CapturePoint* point = find_point(stream);
  require(point == nullptr || !point->capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return point;
}

void add_to(CapturePoint& point, std::span<const CUgraphNode> nodes) {
  for (CUgraphNode node : nodes) {
    if (std::count(point.nodes.begin(), point.nodes.end(), node) == 0) {
      point.nodes.push_back(node);
    }
  }
}

// Whether the work of all the capture's streams comes before this point.
bool is_after_all_streams(const CapturePoint& end) {
  std::set<CUgraphNode> earlier;
  for (std::vector<CUgraphNode> pending = end.nodes; !pending.empty();) {
    CUgraphNode node = pending.back();
    pending.pop_back();
    if (earlier.insert(node).second) {
      const std::vector<CUgraphNode>& dependencies = end.capture->graph->node(node).dependencies;
      pending.insert(pending.end(), dependencies.begin(), dependencies.end());
    }
  }
  return std::all_of(captured_streams().begin(), captured_streams().end(), [&](const auto& entry) {
    const CapturePoint& point = entry.second;
    return point.capture != end.capture || std::all_of(point.nodes.begin(), point.nodes.end(),
                                                       [&](auto node) { return earlier.contains(node); });
  });
}

std::shared_ptr<Graph> end_capture(Capture& capture) {
  std::shared_ptr<Graph> graph = std::move(capture.graph);
  std::erase_if(captured_streams(), [](const auto& entry) { return entry.second.capture->graph == nullptr; });
  return graph;
}

CUresult verdict_on(const CapturePoint& end) {
  const Capture& capture = *end.capture;
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.thread != std::this_thread::get_id()) {
    return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  }
  if (capture.is_invalidated) {
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  }
  return is_after_all_streams(end) ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
}

}  // namespace

std::optional<CapturePoint> capture_point(const Stream& stream) {
  const CapturePoint* point = find_valid_point(stream);
  return point != nullptr ? std::optional(*point) : std::nullopt;
}

bool is_being_captured(const Graph& graph) {
  return std::any_of(captured_streams().begin(), captured_streams().end(),
                     [&](const auto& entry) { return entry.second.capture->graph.get() == &graph; });
}

void submit(Stream& stream, Step step) {
  if (CapturePoint* point = find_valid_point(stream)) {
    point->nodes = {point->capture->graph->add(std::move(step), point->nodes)};
  } else {
    step.enqueue(stream);
  }
}

void join_capture(const Stream& stream, const CapturePoint& point) {
  if (point.capture->graph == nullptr) {
    refuse(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture that has ended");
  }
  if (stream.kind() == Stream::kLegacy) {
    refuse_in_capture(*point.capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream cannot be captured");
  }
  CapturePoint& own = captured_streams().try_emplace(&stream, point).first->second;
  if (own.capture != point.capture) {
    point.capture->is_invalidated = true;
    refuse_in_capture(*own.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
  }
  add_to(own, point.nodes);
}

void abandon_capture(const Stream& stream) {
  if (const auto entry = captured_streams().extract(&stream);
      entry && entry.mapped().capture->origin == &stream) {
    destroy_graph(*end_capture(*entry.mapped().capture));
  }
}

void refuse_in_capture(Capture& capture, CUresult result, std::string_view reason) {
  capture.is_invalidated = true;
  refuse(result, reason);
}

void require_not_captured(const Stream& stream) {
  if (const CapturePoint* point = find_valid_point(stream)) {
    refuse_in_capture(*point->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      concat(stream.name(), " is being captured"));
  }
}

void require_no_capture_in(const Context& context) {
  for (const auto& [stream, point] : captured_streams()) {
    if (&stream->context() == &context) {
      require_not_captured(*stream);
    }
  }
}

void require_capture_mode_allows() {
  for (const auto& [stream, point] : captured_streams()) {
    Capture& capture = *point.capture;
    const bool is_own = capture.thread == std::this_thread::get_id();
    const bool is_forbidden =
        is_own
            ? thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    if (is_forbidden) {
      refuse_in_capture(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                        concat("the capture mode forbids it while ", is_own ? "this" : "another",
                               " thread captures ", stream->name()));
    }
  }
}

void require_may_wait_for(const Stream& stream) {
  require_not_captured(stream);
  require_capture_mode_allows();
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return call([&] {
    const auto stream = find_stream(handle);
    require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    require(stream->kind() != Stream::kLegacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(find_point(*stream) == nullptr, CUDA_ERROR_ILLEGAL_STATE);
    captured_streams()[stream.get()].capture = std::make_shared<Capture>(Capture{
        Graph::create(), stream.get(), std::this_thread::get_id(), mode, ++instance<Captures>().last_id});
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* result) {
  return call([&] {
    const auto stream = find_stream(handle);
    give(result, nullptr);
    require(find_point(*stream) != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    const CapturePoint end = *find_point(*stream);
    if (end.capture->origin != stream.get()) {
      refuse_in_capture(*end.capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                        "the capture began in another stream");
    }
    const CUresult verdict = verdict_on(end);
    const std::shared_ptr<Graph> graph = end_capture(*end.capture);
    if (verdict != CUDA_SUCCESS) {
      destroy_graph(*graph);
      throw Failure{verdict};
    }
    *result = graph->handle();
  });
}

CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                CUgraph* graph, const CUgraphNode** dependencies,
                                const CUgraphEdgeData** edge_data, std::size_t* count) {
  return call([&] {
    const auto stream = find_stream(handle);
    require(implicit_capture(*stream) == nullptr, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const CapturePoint* point = find_point(*stream);
    if (point == nullptr || point->capture->is_invalidated) {
      give(status, point == nullptr ? CU_STREAM_CAPTURE_STATUS_NONE : CU_STREAM_CAPTURE_STATUS_INVALIDATED);
      return;
    }
    thread_local std::vector<CUgraphEdgeData> plain_edges;
    plain_edges.resize(point->nodes.size());
    give(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    give_if_wanted(id, point->capture->id);
    give_if_wanted(graph, point->capture->graph->handle());
    give_if_wanted(dependencies, point->nodes.data());
    give_if_wanted(edge_data, plain_edges.data());
    give_if_wanted(count, point->nodes.size());
  });
}

// The call's form before CUDA 12.3, which a library uses in order to run on those drivers too.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                                              CUgraph* graph, const CUgraphNode** dependencies,
                                              std::size_t* count) {
  return cuStreamGetCaptureInfo(handle, status, id, graph, dependencies, nullptr, count);
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return cuStreamGetCaptureInfo(handle, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}

CUresult cuStreamUpdateCaptureDependencies(CUstream handle, CUgraphNode* nodes,
                                           const CUgraphEdgeData* edge_data, std::size_t count,
                                           unsigned flags) {
  return call([&] {
    CapturePoint* point = find_valid_point(*find_stream(handle));
    require(point != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    require((nodes != nullptr || count == 0) && flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    require(edge_data == nullptr, CUDA_ERROR_NOT_SUPPORTED);
    const std::vector<CUgraphNode> given(nodes, nodes + count);  // they may be the point's own
    for (CUgraphNode node : given) {
      point->capture->graph->node(node);
    }
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) {
      point->nodes.clear();
    }
    add_to(*point, given);
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  return call([&] {
    require(mode != nullptr && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    std::swap(*mode, thread_mode);
  });
}
