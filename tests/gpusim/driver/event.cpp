#include <chrono>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

using Clock = std::chrono::steady_clock;

struct Event {
  Context* context = nullptr;
  bool has_timing = false;
  Mark mark;
  std::shared_ptr<Clock::time_point>
      time;  // of the latest record; the stream writes it before the mark is reached
};

HandleTable<CUevent, Event>& events() {
  return instance<HandleTable<CUevent, Event>>();
}

Event& find_event(CUevent handle) {
  Event& event = *events().find(handle);
  event.context->require_healthy();
  return event;
}

Clock::time_point time_of(CUevent handle) {
  const Event& event = find_event(handle);
  require(event.has_timing && event.time != nullptr, CUDA_ERROR_INVALID_HANDLE);
  require(event.mark.is_reached(), CUDA_ERROR_NOT_READY);
  return *event.time;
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
    *handle = events().add(
        std::make_shared<Event>(Event{&current_context(), (flags & CU_EVENT_DISABLE_TIMING) == 0}));
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return call([&] { events().remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return call([&] {
    Event& event = find_event(handle);
    const auto stream = find_stream(stream_handle);
    require(&stream->context() == event.context, CUDA_ERROR_INVALID_HANDLE);
    event.time = std::make_shared<Clock::time_point>();
    event.mark = stream->enqueue([time = event.time] { *time = Clock::now(); });
  });
}

CUresult cuEventQuery(CUevent handle) {
  return query([&] { return find_event(handle).mark.is_reached(); });
}

CUresult cuEventSynchronize(CUevent handle) {
  return call([&] {
    const Event event = find_event(handle);  // a copy, since another thread may record it again meanwhile
    ++driver().counters.stream_synchronizations;
    event.mark.wait();
    event.context->require_healthy();
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call([&] {
    give(milliseconds, std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count());
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags) {
  return call([&] {
    require(flags == 0);
    find_stream(stream)->enqueue([] {}, {find_event(handle).mark});
  });
}
