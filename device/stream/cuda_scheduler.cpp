#include "device/stream/cuda_scheduler.h"

#include <algorithm>
#include <list>

#include "device/cuda_space.h"
#include "device/stream/operation.h"
#include "host/rma/waiting.h"

namespace weft::device::stream {
namespace {

CUstream cuda_stream(Handle stream) {
  return reinterpret_cast<CUstream>(stream);
}

// It is among the lane's tasks while it has operations.
class CudaScheduler final : public weft::stream::Scheduler, private Task {
 public:
  CudaScheduler(Lane& lane, CudaSpace& space, const Settings& settings)
      : lane_(lane), space_(space), settings_(settings) {}
  CudaScheduler(const CudaScheduler&) = delete;
  CudaScheduler& operator=(const CudaScheduler&) = delete;
  ~CudaScheduler() override { std::ignore = close(); }

  Status prepare(Handle stream) override;
  Status enqueue(Handle stream, std::unique_ptr<Work> work, Api api) override;
  Status take_failure(Handle stream) override;
  void finish(const rma::Window* window) override;
  void finish(Api api) override;
  Status close() override;

 private:
  struct Failure {
    StreamName stream;
    Status status;
  };

  // A driver call may block behind a waiting kernel, which the service thread needs the lock to end.
  template <class Calls>
  auto unlocked(Calls calls) {
    const LaneLock::Pause pause(lane_.lock());
    return calls();
  }

  Result<Station*> find_station(Handle stream);
  Result<Station*> open_station(CUcontext handle);
  Status find_gpu_views(Station& station, Operation::Call& call);
  Status wait_for_room(const Station& station);
  void fail_operations_of_dead_contexts();
  void wait_for(FunctionRef<bool(const Operation&)> counts);
  void wait_for_graphs(FunctionRef<bool(const Operation&)> counts);
  StreamName identify(Handle stream);
  void note_failure(const StreamName& stream, const Status& failure);
  Status take_noted_failure(const StreamName& stream);
  bool advance() override;

  bool has_operation(FunctionRef<bool(const Operation&)> matches) const {
    return std::any_of(operations_.begin(), operations_.end(), matches);
  }

  Lane& lane_;
  CudaSpace& space_;
  const Settings& settings_;
  std::list<std::unique_ptr<Station>> stations_;  // newest first; none is ever removed
  std::list<Operation> operations_;
  std::list<Failure> failures_;  // the first of each stream
  bool is_closed_ = false;
};

Status CudaScheduler::prepare(Handle stream) {
  identify(stream);
  return find_station(stream).status();
}

Result<Station*> CudaScheduler::find_station(Handle stream) {
  CUcontext handle = nullptr;
  WEFT_TRY(
      unlocked([&] { return space_.driver().call(&Driver::stream_get_ctx, cuda_stream(stream), &handle); }));
  const auto known = std::find_if(stations_.begin(), stations_.end(),
                                  [&](const auto& station) { return station->context().handle() == handle; });
  if (known != stations_.end() && unlocked([&] { return (*known)->context().alive(); })) {
    return known->get();
  }
  fail_operations_of_dead_contexts();
  return open_station(handle);
}

Result<Station*> CudaScheduler::open_station(CUcontext handle) {
  lane_.need_service_thread();
  if (!lane_.has_service_thread()) {
    return error(Code::kUnsupported,
                 "stream-ordered calls need the service thread, which is off (see WEFT_SERVICE_THREAD)");
  }
  // The space adopts the context now, as it could not do so once a kernel waits there.
  Result<CudaSpace::Home> home = space_.home_in(handle);
  WEFT_TRY(home.status());
  for (const std::unique_ptr<Station>& station : stations_) {
    if (&station->context() == home->context) {
      return station.get();  // another thread was faster
    }
  }
  Result<std::unique_ptr<Station>> created =
      Station::create(space_, *home, static_cast<std::size_t>(settings_.gpu_stream_operations),
                      static_cast<std::size_t>(settings_.gpu_copy_bytes) / 4);
  WEFT_TRY(created.status());
  return stations_.emplace_front(std::move(*created)).get();
}

Status CudaScheduler::enqueue(Handle stream, std::unique_ptr<Work> work, Api api) {
  const StreamName name = identify(stream);
  WEFT_TRY(take_noted_failure(name));
  Result<Station*> found = find_station(stream);
  WEFT_TRY(found.status());
  Station& station = **found;

  Result<CUgraph> graph = unlocked([&] { return find_capture(station, cuda_stream(stream)); });
  WEFT_TRY(graph.status());
  Operation::Call call{.stream = name, .api = api, .work = std::move(work), .is_captured = *graph != nullptr};
  WEFT_TRY(find_gpu_views(station, call));
  WEFT_TRY(wait_for_room(station));
  if (is_closed_) {
    return error(Code::kMisuse, "another thread has finalized");
  }

  // With CUDA_LAUNCH_BLOCKING, the operation has ended and gone when the launch returns.
  const Operation& operation = operations_.emplace_back(station, std::move(call));
  const Station::Grid grid = operation.mover().grid();
  const Retirement retirement = operation.retirement();
  if (!linked()) {
    lane_.tasks().push_back(*this);
    lane_.limit_sleep(Lane::Poller::kStreams, std::chrono::microseconds(settings_.gpu_stream_poll_us));
  }
  Status submitted = unlocked([&] { return submit(station, grid, cuda_stream(stream), *graph, retirement); });
  if (!submitted.ok()) {
    retirement->store(true, std::memory_order_release);
  }
  return submitted;
}

Status CudaScheduler::find_gpu_views(Station& station, Operation::Call& call) {
  for (View* view : call.work->views()) {
    Result<Buffer> memory = unlocked([&] { return find_gpu_memory(station, *view, call.is_captured); });
    WEFT_TRY(memory.status());
    if (memory->size == 0) {
      continue;
    }
    call.gpu_views.push_back(view);
    if (view == call.work->source()) {
      call.source_share = station.try_share(*memory);
    }
  }
  return {};
}

Status CudaScheduler::wait_for_room(const Station& station) {
  const auto will_end = [&](const Operation& operation) {
    return &operation.mover().station() == &station && (!operation.call().is_captured || operation.is_over());
  };
  const auto obstacle = [&] {
    fail_operations_of_dead_contexts();
    return has_operation(will_end)
               ? Status()
               : error(Code::kOutOfResources, "graphs hold all ", settings_.gpu_stream_operations,
                       " stream-ordered operations of this GPU; raise WEFT_GPU_STREAM_OPERATIONS");
  };
  return rma::await(
      lane_, "room for a stream-ordered operation", [&] { return station.has_room(); }, obstacle);
}

bool CudaScheduler::advance() {
  bool happened = false;
  for (auto operation = operations_.begin(); operation != operations_.end();) {
    Status failure;
    happened |= operation->advance(failure);
    note_failure(operation->call().stream, failure);
    if (operation->is_over()) {
      operation = operations_.erase(operation);
      happened = true;
    } else {
      ++operation;
    }
  }
  if (operations_.empty()) {
    unlink();
    lane_.limit_sleep(Lane::Poller::kStreams, Lane::kNoSleepLimit);
  }
  return happened;
}

// Only the program's threads ask the driver about that, for the reason given at unlocked().
void CudaScheduler::fail_operations_of_dead_contexts() {
  for (const std::unique_ptr<Station>& station : stations_) {
    const auto is_there = [&](const Operation& each) { return &each.mover().station() == station.get(); };
    const Status fault = has_operation(is_there) ? unlocked([&] { return station->find_fault(); }) : Status();
    if (fault.ok()) {
      continue;
    }
    for (Operation& operation : operations_) {
      if (is_there(operation)) {
        note_failure(operation.call().stream, operation.fail(fault));
      }
    }
  }
}

// What was captured on the stream learns its id now.
StreamName CudaScheduler::identify(Handle stream) {
  const StreamName name = unlocked([&] { return name_of(space_.driver(), cuda_stream(stream)); });
  for (Operation& operation : operations_) {
    operation.stream().complete_from(name);
  }
  return name;
}

void CudaScheduler::note_failure(const StreamName& stream, const Status& failure) {
  const auto is_of_stream = [&](const Failure& each) {
    return each.stream.id == stream.id && each.stream.may_be(stream);
  };
  if (!failure.ok() && std::none_of(failures_.begin(), failures_.end(), is_of_stream)) {
    failures_.push_back({stream, {failure.code(), concat("an earlier stream-ordered ", failure.message())}});
  }
}

Status CudaScheduler::take_failure(Handle stream) {
  fail_operations_of_dead_contexts();
  return operations_.empty() && failures_.empty() ? Status() : take_noted_failure(identify(stream));
}

// A stream that is being captured cannot be told from a destroyed one that had its handle.
Status CudaScheduler::take_noted_failure(const StreamName& stream) {
  const auto is_of_stream = [&](const Failure& each) { return each.stream.may_be(stream); };
  const auto found = std::find_if(failures_.begin(), failures_.end(), is_of_stream);
  if (found == failures_.end() || stream.is_capturing) {
    return {};
  }
  Status failure = std::move(found->status);
  failures_.remove_if(is_of_stream);
  return failure;
}

void CudaScheduler::finish(const rma::Window* window) {
  wait_for([&](const Operation& each) { return window == nullptr || each.call().work->uses(*window); });
}

void CudaScheduler::finish(Api api) {
  wait_for([&](const Operation& each) { return each.call().api == api; });
}

void CudaScheduler::wait_for(FunctionRef<bool(const Operation&)> counts) {
  wait_for_graphs(counts);
  const auto all_have_ended = [&] {
    return !has_operation([&](const Operation& each) { return counts(each) && each.is_due(); });
  };
  std::ignore = rma::await(lane_, "stream-ordered operations", all_have_ended, [&] {
    fail_operations_of_dead_contexts();
    return Status();
  });
}

// Weft is not told of a graph's launches, nor of their streams.
void CudaScheduler::wait_for_graphs(FunctionRef<bool(const Operation&)> counts) {
  for (const std::unique_ptr<Station>& station : stations_) {
    const auto may_be_launched = [&](const Operation& each) {
      return &each.mover().station() == station.get() && each.call().is_captured && !each.is_over() &&
             counts(each);
    };
    const Status waited =
        has_operation(may_be_launched) ? unlocked([&] { return station->synchronize(); }) : Status();
    for (const Operation& operation : operations_) {
      if (!waited.ok() && may_be_launched(operation)) {
        const std::string what = concat(operation.call().work->describe(), ": waiting for its graph");
        note_failure(operation.call().stream, waited.within(what));
      }
    }
  }
}

// Operations that are under way stay, as the engine may still point to them.
Status CudaScheduler::close() {
  if (!std::exchange(is_closed_, true)) {
    unlink();
    lane_.limit_sleep(Lane::Poller::kStreams, Lane::kNoSleepLimit);
    for (const std::unique_ptr<Station>& station : stations_) {
      station->close();
    }
  }
  return failures_.empty() ? Status() : std::exchange(failures_, {}).front().status;
}

}  // namespace

std::unique_ptr<weft::stream::Scheduler> make_scheduler(Lane& lane, CudaSpace& space,
                                                        const Settings& settings) {
  return std::make_unique<CudaScheduler>(lane, space, settings);
}

}  // namespace weft::device::stream
