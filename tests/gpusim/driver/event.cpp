#include <sys/mman.h>

#include <chrono>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/shared_file.h"

namespace weft::gpusim {
namespace {

using Clock = std::chrono::steady_clock;

// What the processes that have an interprocess event share: the numbers of its records.
struct Records {
  std::atomic<std::uint64_t> queued;
  std::atomic<std::uint64_t> reached;
};

struct Event {
  Context* context = nullptr;
  bool has_timing = false;
  Mark mark;
  // Of the latest record; the stream writes it before the mark is reached.
  std::shared_ptr<Clock::time_point> time;
  std::optional<CapturePoint> captured;  // if the latest record was in a capture
  Descriptor file;
  std::shared_ptr<Records> records;
};

HandleTable<CUevent, Event>& events() {
  return instance<HandleTable<CUevent, Event>>();
}

std::shared_ptr<Event> find_event(CUevent handle) {
  const std::shared_ptr<Event>& event = events().find(handle);
  event->context->require_healthy();
  return event;
}

std::shared_ptr<Event> find_event_to_wait_for(CUevent handle) {
  std::shared_ptr<Event> event = find_event(handle);
  if (event->captured) {
    refuse_in_capture(*event->captured->capture, CUDA_ERROR_CAPTURED_EVENT,
                      "the event was last recorded in a capture");
  }
  require_capture_mode_allows();
  return event;
}

void share(Event& event, Descriptor file) {
  event.records.reset(static_cast<Records*>(map_memory(file.get(), sizeof(Records), MAP_SHARED)),
                      [](Records* records) { munmap(records, sizeof(Records)); });
  event.file = std::move(file);
}

void record(Event& event, Stream& stream) {
  event.captured.reset();
  event.time = std::make_shared<Clock::time_point>();
  const std::uint64_t number = event.records != nullptr ? ++event.records->queued : 0;
  const auto note = [time = event.time, records = event.records, number](Stream&) {
    *time = Clock::now();
    for (std::uint64_t seen = 0; seen < number && !records->reached.compare_exchange_weak(seen, number);) {
    }
  };
  event.mark = stream.enqueue({"the record of an event", note});
}

Mark enqueue_wait(const Event& event, Stream& stream) {
  if (event.records == nullptr) {
    return stream.enqueue({"the wait for an event"}, {event.mark});
  }
  const auto is_reached = [records = event.records, number = event.records->queued.load()] {
    return records->reached >= number;
  };
  return stream.enqueue(wait_for_memory("the wait for an interprocess event", is_reached));
}

Step record_step(const std::shared_ptr<Event>& event) {
  return {CU_GRAPH_NODE_TYPE_EVENT_RECORD, [event](Stream& runner) { record(*event, runner); }};
}

Step wait_step(const std::shared_ptr<Event>& event) {
  return {CU_GRAPH_NODE_TYPE_WAIT_EVENT, [event](Stream& runner) { enqueue_wait(*event, runner); }};
}

Mark mark_of(const Event& event) {
  if (event.records == nullptr) {
    return event.mark;
  }
  const auto waiter = Stream::start(*event.context, Stream::kNonBlocking);
  waiter->close();
  return enqueue_wait(event, *waiter);
}

Clock::time_point time_of(CUevent handle) {
  const auto event = find_event_to_wait_for(handle);
  require(event->has_timing && event->time != nullptr, CUDA_ERROR_INVALID_HANDLE);
  require(event->mark.is_reached(), CUDA_ERROR_NOT_READY);
  return *event->time;
}

}  // namespace

void destroy_events(Context& context) {
  events().remove_if([&](const Event& event) { return event.context == &context; });
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return call([&] {
    require(handle != nullptr &&
            (flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)) == 0);
    const auto event =
        std::make_shared<Event>(Event{&current_context(), (flags & CU_EVENT_DISABLE_TIMING) == 0});
    if ((flags & CU_EVENT_INTERPROCESS) != 0) {
      require(!event->has_timing);
      share(*event, create_memory_file(sizeof(Records)));
    }
    *handle = events().add(event);
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call([&] { events().remove(handle); });
}

CUresult cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
  return call(
      [&] {
        const auto event = find_event(handle);
        const auto stream = find_stream(stream_handle);
        require(flags <= CU_EVENT_RECORD_EXTERNAL);
        if (&stream->context() != event->context) {
          refuse(CUDA_ERROR_INVALID_HANDLE,
                 weft::concat("wrong context: the event belongs to a context of device ",
                              event->context->device, ", not to that of ", stream->name()));
        }
        if (auto point = capture_point(*stream); point && flags == CU_EVENT_RECORD_DEFAULT) {
          event->captured = std::move(point);
        } else {
          submit(*stream, record_step(event));
        }
      },
      "cuEventRecord");
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return cuEventRecordWithFlags(handle, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuEventQuery(CUevent handle) {
  return query([&] {
    const auto event = find_event_to_wait_for(handle);
    return event->records != nullptr ? event->records->reached >= event->records->queued
                                     : event->mark.is_reached();
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call([&] {
    const auto event = find_event_to_wait_for(handle);
    ++driver().counters.stream_synchronizations;
    mark_of(*event).wait();
    event->context->require_healthy();
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    give(milliseconds, std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count());
  });
}

CUresult cuStreamWaitEvent(CUstream stream_handle, CUevent handle, unsigned flags) {
  return call([&] {
    const auto event = find_event(handle);
    const auto stream = find_stream(stream_handle);
    const std::optional<CapturePoint> point = capture_point(*stream);
    require(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (flags == CU_EVENT_WAIT_DEFAULT && event->captured) {
      join_capture(*stream, *event->captured);
    } else if (flags == CU_EVENT_WAIT_EXTERNAL || !point) {
      submit(*stream, wait_step(event));
    } else if (event->time != nullptr) {
      refuse_in_capture(*point->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                        "a captured stream cannot wait for an event that was recorded outside its capture");
    }
  });
}

CUresult cuGraphAddEventRecordNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                                   std::size_t count, CUevent event) {
  return call([&] { add_node(node, graph, dependencies, count, record_step(find_event(event))); });
}

CUresult cuGraphAddEventWaitNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                                 std::size_t count, CUevent event) {
  return call([&] { add_node(node, graph, dependencies, count, wait_step(find_event(event))); });
}

CUresult cuIpcGetEventHandle(CUipcEventHandle* result, CUevent handle) {
  return call([&] {
    const FileName name = publish(find_event(handle)->file);
    give(result, CUipcEventHandle{});
    std::memcpy(result, &name, sizeof name);
  });
}

CUresult cuIpcOpenEventHandle(CUevent* result, CUipcEventHandle handle) {
  return call([&] {
    require(result != nullptr);
    FileName name;
    std::memcpy(static_cast<void*>(&name), &handle, sizeof name);
    const auto event = std::make_shared<Event>(Event{&current_context()});
    share(*event, open_published(name));
    *result = events().add(event);
  });
}
