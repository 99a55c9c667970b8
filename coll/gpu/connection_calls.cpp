// How a connection turns calls into launches, and runs a blocking one.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>

#include "coll/gpu/arrangement.h"
#include "coll/gpu/connection.h"
#include "coll/gpu/faults.h"

namespace weft::coll::gpu {
namespace {

Status barrier(NodeRanks& ranks) {
  const std::byte mine{};
  std::array<std::byte, kMaxRanks> all{};
  return ranks.exchange(bytes_of(mine), std::span(all).first(ranks.size()));
}

}  // namespace

Result<std::vector<Launch>> Connection::prepare(std::span<const Collective> images,
                                                std::size_t largest_bytes) {
  const Collective& call = images.front();
  std::vector<Launch> launches(1);
  launches.front().context = &context_of(0);
  Result<std::optional<BufferStarts>> starts = planner_->prefers_direct(call, largest_bytes)
                                                   ? find_starts(images, launches.front())
                                                   : std::optional<BufferStarts>();
  WEFT_TRY(starts.status());
  const Plan plan =
      *starts ? planner_->plan_direct(call, largest_bytes) : planner_->plan(call, largest_bytes);

  for (std::size_t index = 0; index < images.size(); ++index) {
    const Image& image = images_[index];
    const auto known = std::ranges::find(launches, &context_of(index), &Launch::context);
    Launch& launch = known != launches.end() ? *known : launches.emplace_back(Launch{&context_of(index)});
    launch.plan = plan;
    launch.images.push_back(arrange(image.arguments, images[index], plan, calls_ + 1));
    launch.kernels = &image.workspace->kernels(launch.images.size() > 1 ? Kernels::Set::kForImages
                                                                        : Kernels::Set::kForOneRank);
    if (*starts) {
      arrange_direct(launch.images.back(), images[index], **starts);
    } else if (plan.algorithm == Algorithm::kSwitch) {
      launch.kernels = &image.workspace->kernels(Kernels::Set::kForASwitch);
      launch.switch_area = switch_->arguments_for(call);
    }
  }
  return launches;
}

Result<std::optional<BufferStarts>> Connection::find_starts(std::span<const Collective> images,
                                                            Launch& launch) {
  BufferStarts starts;
  if (images_in_context_of(images_.front()) == ranks_) {
    for (int rank = 0; rank < ranks_; ++rank) {
      starts.inputs[rank] = images[rank].input.data;
      starts.outputs[rank] = images[rank].output.data;
    }
    return std::optional(starts);
  }

  const Collective& call = images.front();
  if (call.registered == nullptr || ranks_ != processes_.size()) {
    return std::optional<BufferStarts>();
  }
  for (const bool is_input : {true, false}) {
    if (!(is_input ? reads_peers_inputs(call.kind) : reaches_peers_outputs(call.kind))) {
      continue;
    }
    const Registration::Place& place = is_input ? call.registered->input : call.registered->output;
    Result<std::shared_ptr<MappedWindow>> window = map_window(*place.window);
    WEFT_TRY(window.status());
    if (!(*window)->is_usable()) {
      return std::optional<BufferStarts>();
    }
    for (int rank = 0; rank < ranks_; ++rank) {
      (is_input ? starts.inputs : starts.outputs)[rank] = (*window)->start_of(rank) + place.offset_bytes;
    }
    starts.hash = hash_combine(hash_combine(starts.hash, static_cast<std::uint64_t>(place.window->id())),
                               place.offset_bytes);
    launch.windows.push_back(*window);
  }
  return std::optional(starts);
}

Result<std::shared_ptr<MappedWindow>> Connection::map_window(rma::Window& window) {
  std::erase_if(windows_, [](const auto& entry) { return entry.second.expired(); });
  if (const auto known = windows_.find(window.id()); known != windows_.end()) {
    return known->second.lock();
  }
  auto mapped = std::make_shared<MappedWindow>(*commons_->space().sharing());
  WEFT_TRY(mapped->open(processes_, context_of(0), window));
  window.keep(mapped);
  windows_.emplace(window.id(), mapped);
  return mapped;
}

Launch Connection::prepare_bundle(std::span<const Collective* const> calls) const {
  const Image& image = images_.front();
  Launch launch{.context = &context_of(0), .kernels = &image.workspace->kernels()};
  launch.bundle = std::make_unique<Bundle>(bundle_of(calls));
  launch.plan = planner_->plan(*calls.front(), size_bytes_of(*launch.bundle));
  launch.plan.algorithm = Algorithm::kBundle;
  launch.images.push_back(arrange(image.arguments, *calls.front(), *launch.bundle, launch.plan, calls_ + 1));
  return launch;
}

Result<std::string_view> Connection::run(const Collective& call, std::size_t largest_bytes) {
  Result<std::vector<Launch>> launches = prepare({&call, 1}, largest_bytes);
  WEFT_TRY(launches.status());
  count_call();
  Launch& launch = launches->front();
  KernelArguments& arguments = launch.images.front();
  std::optional<device::stream::Seat> seat;
  WEFT_TRY(take_seats(seat, static_cast<int>(launch.plan.blocks)));
  const auto submit = [&](CUstream stream) {
    return seat->launch(stream, [&](CUstream ordered) { return launch.submit(ordered); });
  };
  // Processes on one GPU take turns, so a kernel that waited for another would spin away its time slice.
  // With one step to a launch, and barriers between them, every wait in a kernel is over before it starts.
  peers_may_be_writing_ = true;
  for (; takes_turns() && arguments.first_step + 1 < launch.plan.steps; ++arguments.first_step) {
    arguments.end_step = arguments.first_step + 1;
    WEFT_TRY(run_on_stream(images_.front(), submit));
    WEFT_TRY(barrier(processes_));
  }
  arguments.end_step = kAllSteps;
  WEFT_TRY(run_on_stream(images_.front(), submit));
  WEFT_TRY(take_fault(*arguments.bulletin, arguments));
  // The last step has waited for all that the peers write to this rank.
  peers_may_be_writing_ = false;
  return path_name(launch.plan.algorithm, takes_turns());
}

// All ranks get their share of the cap, or none keeps it: threads may call on two teams in either order.
Status Connection::take_seats(std::optional<device::stream::Seat>& seat, int blocks) {
  using Clock = std::chrono::steady_clock;
  constexpr int kMostDoublings = 10;
  device::stream::CudaScheduler& scheduler = commons_->scheduler();
  for (int attempt = 0;; ++attempt) {
    scheduler.try_to_seat(seat, context_of(0), blocks);
    const bool is_seated = seat.has_value();
    std::array<bool, kMaxRanks> all{};
    const std::span<bool> are_seated = std::span(all).first(processes_.size());
    WEFT_TRY(processes_.exchange(bytes_of(is_seated), std::as_writable_bytes(are_seated)));
    if (std::ranges::count(are_seated, false) == 0) {
      return {};
    }
    seat.reset();
    // A pause of its own keeps a team from meeting its rival again and again.
    const Clock::time_point now = Clock::now();
    const std::uint64_t chance =
        hash_combine(reinterpret_cast<std::uintptr_t>(this), now.time_since_epoch().count());
    const Clock::time_point end =
        now + std::chrono::microseconds(chance % (1U << std::min(attempt, kMostDoublings)));
    WEFT_TRY(processes_.wait_until(
        [&] { return Clock::now() >= end && scheduler.has_seat(context_of(0), blocks); }));
    WEFT_TRY(barrier(processes_));  // no rank holds a seat while another waits for one
  }
}

// Returns when the work has ended, even after a failure, as it uses the caller's buffers.
Status Connection::run_on_stream(Image& image, FunctionRef<Status(CUstream)> enqueue) {
  const device::Context& context = image.workspace->context();
  const device::Driver& driver = context.driver();
  CUstream stream = image.scratch->stream.get();
  WEFT_TRY(image.workspace->call_driver([&] { return enqueue(stream); }));
  CUresult outcome = CUDA_ERROR_NOT_READY;
  Status waited = processes_.wait_until([&] {
    outcome = image.workspace->query(stream);
    return outcome != CUDA_ERROR_NOT_READY;
  });
  if (waited.ok()) {
    return outcome == CUDA_SUCCESS ? Status()
                                   : driver.check(outcome, concat("the GPU of rank ", image.arguments.rank));
  }
  // Pairs with the load in spin_until().
  std::atomic_ref(image.scratch->mailbox().bulletin.absent_ranks)
      .store(~std::uint64_t{0}, std::memory_order_release);
  std::ignore =
      image.workspace->call_driver([&] { return driver.call(&device::Driver::stream_synchronize, stream); });
  return waited;
}

}  // namespace weft::coll::gpu
