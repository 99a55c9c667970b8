#include "device/stream/cuda_scheduler.h"

#include <algorithm>

#include "host/rma/waiting.h"

namespace weft::device::stream {
namespace {

// No stream waits for such a look, unless a rank has gone.
constexpr std::chrono::milliseconds kKernelPollTime{1};

CUstream cuda_stream(Handle stream) {
  return reinterpret_cast<CUstream>(stream);
}

}  // namespace

// ---- Set-up

Status CudaScheduler::prepare(Handle stream) {
  identify(stream);
  WEFT_TRY(find_station(stream).status());
  close_forgotten_mappings(stream);
  return {};
}

// A program that makes only stream-ordered calls has no other place for that.
void CudaScheduler::close_forgotten_mappings(Handle stream) {
  adjust_closing();
  if (postpones_closing_ || !space_.sharing()->mapper().has_closes_left()) {
    return;
  }
  Result<Capture> capture = unlocked([&] { return find_capture(space_.driver(), cuda_stream(stream)); });
  if (capture.ok() && capture->graph == nullptr) {
    space_.sharing()->close_forgotten_mappings();
  }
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

// ---- Queueing

Status CudaScheduler::enqueue(Handle stream, std::unique_ptr<Work> work, Api api) {
  Result<Venue> venue = find_venue(stream, api);
  WEFT_TRY(venue.status());
  return enqueue_at(*venue, std::move(work));
}

Result<Venue> CudaScheduler::find_venue(Handle stream, Api api) {
  const StreamName name = identify(stream);
  advance_all(kernel_operations_);
  WEFT_TRY(failures_.take(name));
  Result<Station*> station = find_station(stream);
  WEFT_TRY(station.status());
  Result<Capture> capture = unlocked([&] { return find_capture(space_.driver(), cuda_stream(stream)); });
  WEFT_TRY(capture.status());
  return Venue{cuda_stream(stream), name, *station, *capture, api};
}

// What was captured on the stream learns its id now.
StreamName CudaScheduler::identify(Handle stream) {
  const StreamName name = unlocked([&] { return name_of(space_.driver(), cuda_stream(stream)); });
  for_each_operation([&](Operation& operation) { operation.stream().complete_from(name); });
  return name;
}

Result<bool> CudaScheduler::is_on_gpu(const Venue& venue, const View& view) {
  Result<Buffer> memory =
      unlocked([&] { return find_gpu_memory(*venue.station, view, venue.is_captured()); });
  WEFT_TRY(memory.status());
  return memory->size != 0;
}

Status CudaScheduler::check_room(const Venue& venue, std::size_t operations) {
  std::size_t held = 0;
  for_each_operation([&](const Operation& each) {
    const bool is_held = each.venue().station == venue.station && each.venue().is_captured() &&
                         !each.retirement()->load(std::memory_order_acquire);
    held += is_held ? each.weight() : 0;
  });
  if (std::cmp_greater(held + operations, settings_.gpu_stream_operations)) {
    return error(Code::kOutOfResources, "the call needs ", operations, " of this GPU's ",
                 settings_.gpu_stream_operations, " stream-ordered operations, and graphs hold ", held,
                 "; raise WEFT_GPU_STREAM_OPERATIONS");
  }
  return {};
}

Status CudaScheduler::enqueue_at(const Venue& venue, std::unique_ptr<Work> work) {
  const Station& station = *venue.station;
  HostOperation::Call call{.work = std::move(work)};
  WEFT_TRY(find_gpu_views(venue, call));
  WEFT_TRY(wait_for_room(station, host_operations_, [&] { return station.has_room(); }));

  // With CUDA_LAUNCH_BLOCKING, the operation has ended and gone when the launch returns.
  const HostOperation& operation = host_operations_.emplace_back(venue, std::move(call));
  const Station::Grid grid = operation.grid();
  const Retirement retirement = operation.retirement();
  adjust_polling();
  Status submitted = unlocked([&] { return submit(venue, grid, retirement); });
  if (!submitted.ok()) {
    retirement->store(true, std::memory_order_release);
  }
  return submitted;
}

Status CudaScheduler::launch_at(const Venue& venue, std::shared_ptr<KernelWork> work) {
  const Station& station = *venue.station;
  const KernelWork::Needs needs = work->needs();
  const auto seated = [&] { return venue.is_captured() ? 0 : Seat::blocks_in(seats_, venue.context()); };
  const auto fits = [&] { return seated() == 0 || seated() + needs.blocks <= most_blocks(venue.context()); };
  const auto has_notepads = [&] { return station.spare_notepads() >= needs.notepads; };
  do {
    rma::await(lane_, "another thread's collective to leave the GPU", fits);
    WEFT_TRY(wait_for_room(station, kernel_operations_, has_notepads));
  } while (!fits());
  kernel_operations_.emplace_back(venue, std::move(work));
  const KernelOperation::Launch launch = KernelOperation::plan_launch(
      kernel_operations_, most_blocks(venue.context()) - seated(), settings_.gpu_order_graphs != 0);
  adjust_polling();
  return unlocked([&] { return launch.submit(); });
}

int CudaScheduler::most_blocks(const Context& context) const {
  return std::min(static_cast<int>(settings_.gpu_blocks), context.multiprocessors());
}

bool CudaScheduler::has_seat(const Context& context, int blocks) const {
  const int taken =
      Seat::blocks_in(seats_, context) + KernelOperation::blocks_in(kernel_operations_, context, false);
  return taken == 0 || taken + blocks <= most_blocks(context);
}

void CudaScheduler::try_to_seat(std::optional<Seat>& seat, const Context& context, int blocks) {
  if (!has_seat(context, blocks)) {
    return;
  }
  const int of_graphs = KernelOperation::blocks_in(kernel_operations_, context, true);
  Station* rival = nullptr;
  if (settings_.gpu_order_graphs != 0 && of_graphs != 0 &&
      of_graphs + Seat::blocks_in(seats_, context) + blocks > most_blocks(context)) {
    rival = std::ranges::find(stations_, &context, [](const auto& each) { return &each->context(); })->get();
  }
  seat.emplace(seats_, context, blocks, rival);
}

Result<Venue> CudaScheduler::venue_beside(const Venue& venue) {
  Owned<CUstream>& stream = side_streams_[{venue.station, venue.name.handle, venue.name.thread}];
  if (stream.get() == nullptr) {
    WEFT_TRY(unlocked([&] {
      const CurrentContext current = venue.context().enter();
      return venue.context().create(stream);
    }));
  }
  Venue beside = venue;
  beside.stream = stream.get();
  return beside;
}

Result<std::shared_ptr<Turn>> CudaScheduler::mark(const Venue& venue) {
  auto turn = std::make_shared<Turn>(*venue.station);
  WEFT_TRY(unlocked([&] {
    const CurrentContext current = venue.context().enter();
    return turn->record(venue.stream);
  }));
  return turn;
}

Status CudaScheduler::hold_back(const Venue& venue, const Turn& turn) {
  return unlocked([&] {
    const CurrentContext current = venue.context().enter();
    return turn.hold_back(venue.stream);
  });
}

Status CudaScheduler::find_gpu_views(const Venue& venue, HostOperation::Call& call) {
  for (View* view : call.work->views()) {
    Result<Buffer> memory =
        unlocked([&] { return find_gpu_memory(*venue.station, *view, venue.is_captured()); });
    WEFT_TRY(memory.status());
    if (memory->size == 0) {
      continue;
    }
    call.gpu_views.push_back(view);
    if (view == call.work->source()) {
      call.source_share = venue.station->try_share(*memory);
    }
  }
  return {};
}

template <class Operations>
Status CudaScheduler::wait_for_room(const Station& station, const Operations& rivals,
                                    FunctionRef<bool()> has_room) {
  const auto will_end = [&](const Operation& operation) {
    return operation.venue().station == &station &&
           (!operation.venue().is_captured() || operation.retirement()->load(std::memory_order_acquire));
  };
  const auto obstacle = [&] {
    fail_operations_of_dead_contexts();
    return has_room() || std::ranges::any_of(rivals, will_end)
               ? Status()
               : error(Code::kOutOfResources, "graphs hold all ", settings_.gpu_stream_operations,
                       " stream-ordered operations of this GPU; raise WEFT_GPU_STREAM_OPERATIONS");
  };
  WEFT_TRY(rma::await(lane_, "room for a stream-ordered operation", has_room, obstacle));
  return is_closed_ ? error(Code::kMisuse, "another thread has finalized") : Status();
}

// ---- Progress

bool CudaScheduler::advance() {
  bool happened = advance_all(host_operations_);
  if (!kernel_operations_.empty()) {
    if (const Clock::time_point now = Clock::now(); now >= next_look_at_kernels_) {
      next_look_at_kernels_ = now + kKernelPollTime / 2;
      happened |= advance_all(kernel_operations_);
    }
  }
  adjust_polling();
  return happened;
}

template <class Operations>
bool CudaScheduler::advance_all(Operations& operations) {
  bool happened = false;
  for (auto operation = operations.begin(); operation != operations.end();) {
    Status failure;
    happened |= operation->advance(failure);
    failures_.note(operation->venue().name, failure);
    if (operation->is_over()) {
      // It may be the last to hold a freed team, and this may be any call of the program's.
      postpone_closing(true);
      operation = operations.erase(operation);
      happened = true;
    } else {
      ++operation;
    }
  }
  if (happened) {
    adjust_closing();
  }
  return happened;
}

// A close would wait for the operations' kernels, and hold up the calls that let those end.
void CudaScheduler::adjust_closing() {
  postpone_closing(!is_closed_ && has_operation([](const Operation& each) { return each.is_due(); }));
}

void CudaScheduler::postpone_closing(bool is_postponed) {
  if (std::exchange(postpones_closing_, is_postponed) != is_postponed) {
    space_.sharing()->mapper().postpone_closing(is_postponed);
  }
}

void CudaScheduler::adjust_polling() {
  adjust_closing();
  std::chrono::nanoseconds limit = Lane::kNoSleepLimit;
  if (!is_closed_ && !kernel_operations_.empty()) {
    limit = kKernelPollTime;
  }
  if (!is_closed_ && !host_operations_.empty()) {
    limit =
        std::min<std::chrono::nanoseconds>(limit, std::chrono::microseconds(settings_.gpu_stream_poll_us));
  }
  if (std::exchange(sleep_limit_, limit) == limit) {
    return;
  }
  if (limit == Lane::kNoSleepLimit) {
    unlink();
  } else {
    stay_in(lane_.tasks());
  }
  lane_.limit_sleep(Lane::Poller::kStreams, limit);
}

void CudaScheduler::for_each_operation(FunctionRef<void(Operation&)> visit) {
  std::ranges::for_each(host_operations_, visit);
  std::ranges::for_each(kernel_operations_, visit);
}

bool CudaScheduler::has_operation(Filter matches) const {
  return std::ranges::any_of(host_operations_, matches) || std::ranges::any_of(kernel_operations_, matches);
}

// ---- Failures and ends

// Only the program's threads ask the driver about that, for the reason given at unlocked().
void CudaScheduler::fail_operations_of_dead_contexts() {
  advance_all(kernel_operations_);  // those that have ended are not to blame
  for (const std::unique_ptr<Station>& station : stations_) {
    const auto is_there = [&](const Operation& each) { return each.venue().station == station.get(); };
    const Status fault = has_operation(is_there) ? unlocked([&] { return station->find_fault(); }) : Status();
    if (fault.ok()) {
      continue;
    }
    for_each_operation([&](Operation& operation) {
      if (is_there(operation)) {
        failures_.note(operation.venue().name, operation.fail(fault));
      }
    });
  }
}

Status CudaScheduler::take_failure(Handle stream) {
  fail_operations_of_dead_contexts();
  close_forgotten_mappings(stream);
  const bool is_idle = host_operations_.empty() && kernel_operations_.empty() && failures_.empty();
  return is_idle ? Status() : failures_.take(identify(stream));
}

Status CudaScheduler::take_any_failure() {
  advance_all(kernel_operations_);
  space_.sharing()->close_forgotten_mappings();  // a caller that watches like this checks no stream
  return failures_.take_all();
}

std::optional<std::string> CudaScheduler::find_due(Clock::time_point queued_by) {
  const Operation* oldest = nullptr;
  for_each_operation([&](const Operation& each) {
    if (!each.venue().is_captured() && each.is_due() && each.queued_at() <= queued_by) {
      oldest = &each;
      queued_by = each.queued_at();
    }
  });
  return oldest == nullptr ? std::nullopt : std::optional(oldest->describe());
}

// A host operation must not advance here: once closed, it would take back the order that lets graphs pass.
bool CudaScheduler::is_idle() {
  host_operations_.remove_if([](const HostOperation& each) { return each.is_over(); });
  advance_all(kernel_operations_);
  return host_operations_.empty() && kernel_operations_.empty();
}

void CudaScheduler::finish(const rma::Window* window) {
  wait_for([&](const Operation& each) { return window == nullptr || each.uses(*window); });
}

void CudaScheduler::finish(Api api) {
  wait_for([&](const Operation& each) { return each.venue().api == api; });
}

void CudaScheduler::wait_for(Filter counts) {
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
void CudaScheduler::wait_for_graphs(Filter counts) {
  advance_all(kernel_operations_);
  for (const std::unique_ptr<Station>& station : stations_) {
    const auto may_be_launched = [&](const Operation& each) {
      return each.venue().station == station.get() && each.venue().is_captured() && !each.is_over() &&
             counts(each);
    };
    const Status waited =
        has_operation(may_be_launched) ? unlocked([&] { return station->synchronize(); }) : Status();
    for_each_operation([&](const Operation& operation) {
      if (!waited.ok() && may_be_launched(operation)) {
        const std::string what = concat(operation.describe(), ": waiting for its graph");
        failures_.note(operation.venue().name, waited.within(what));
      }
    });
  }
}

// Operations that are under way stay, as the engine may still point to them.
Status CudaScheduler::close() {
  if (!std::exchange(is_closed_, true)) {
    advance_all(kernel_operations_);
    adjust_polling();
    for (const std::unique_ptr<Station>& station : stations_) {
      station->close();
    }
    std::ranges::for_each(kernel_operations_, &KernelOperation::close);
  }
  return failures_.take_all();
}

void CudaScheduler::release() {
  for (const std::unique_ptr<Station>& station : stations_) {
    station->release();
  }
}

}  // namespace weft::device::stream
