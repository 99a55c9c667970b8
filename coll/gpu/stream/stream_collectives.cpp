// How a team runs a stream-ordered collective. The choice uses only what all ranks know.

#include "coll/gpu/stream/stream_collectives.h"

#include <algorithm>

#include "coll/fusion.h"
#include "coll/gpu/arrangement.h"
#include "coll/gpu/stream/pipeline.h"
#include "coll/nccl/delegate.h"
#include "coll/schedule_work.h"
#include "device/launch_blocking.h"

namespace weft::coll::gpu {
namespace {

using enum Collective::Kind;

bool is_default_stream(stream::Handle handle) {
  auto* const stream = reinterpret_cast<CUstream>(handle);
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

// For each image. Null stands for a schedule, which has its barriers within.
std::size_t operations_for(const Carrier* carrier, const Collective& call) {
  if (carrier == nullptr) {
    return 1;
  }
  return carrier->operations_for(call) + (call.entry == Sync::kAll ? 1 : 0) +
         (call.exit == Sync::kAll ? 1 : 0);
}

void name_windows(Venue& venue, const Collective& call) {
  venue.windows = {};
  for (std::size_t side = 0; side < venue.windows.size() && call.registered != nullptr; ++side) {
    if (const rma::Window* window = (side == 0 ? call.registered->input : call.registered->output).window) {
      venue.windows[side] = window->id();
    }
  }
}

// Calls that share one launch, or a single one.
struct Batch {
  Carrier* carrier = nullptr;
  std::vector<StreamCall*> calls;
  std::size_t size_bytes = 0;
};

// `most_bytes` is 0 for a call that shares no launch.
void add_to(std::vector<Batch>& batches, StreamCall& part, Carrier* carrier, std::size_t most_bytes) {
  const std::size_t size_bytes = round_up(part.call.size_bytes(), kVectorBytes);
  const auto has_room = [&](const Batch& batch) {
    return most_bytes != 0 && batch.carrier == carrier && can_fuse(batch.calls.front()->call, part.call) &&
           batch.size_bytes + size_bytes <= most_bytes && batch.calls.size() < Bundle::kMaxPieces;
  };
  const auto found = std::ranges::find_if(batches, has_room);
  Batch& batch = found != batches.end() ? *found : batches.emplace_back(Batch{carrier});
  batch.calls.push_back(&part);
  batch.size_bytes += size_bytes;
}

class GpuStreamCollectives final : public StreamCollectives {
 public:
  GpuStreamCollectives(std::shared_ptr<Commons> commons, std::shared_ptr<nccl::Service> nccl, Team& processes,
                       std::vector<int> counts)
      : commons_(std::move(commons)),
        scheduler_(commons_->scheduler()),
        processes_(processes),
        has_images_(!counts.empty()),
        counts_(has_images_ ? std::move(counts) : std::vector(static_cast<std::size_t>(processes.size()), 1)),
        context_(derive(processes.channel().context, hash_text("stream-ordered collectives"))),
        nccl_(std::move(nccl), scheduler_, processes) {}

  Status prepare(stream::Handle stream, stream::Api api) override;
  Status enqueue(std::span<StreamCall> images, stream::Api api) override;
  Status enqueue_together(std::span<StreamCall> calls, stream::Api api) override;

 private:
  Result<std::vector<Venue>> find_venues(std::span<const StreamCall> images, stream::Api api);
  Status check(const Collective& call, const Venue& venue);

  Result<Carrier*> choose(const Collective& call, std::span<const Venue> venues);
  Result<Carrier*> choose_own(const Collective& call, std::span<const Venue> venues);
  Status open_node_kernels(std::span<const Venue> venues);
  Status open_pipeline(const Venue& venue);

  Status enqueue_in_full(std::span<const Venue> venues, std::size_t operations,
                         FunctionRef<Status()> enqueue_all);
  Status enqueue_by(Carrier* carrier, std::span<StreamCall> images, std::span<const Venue> venues);
  Status enqueue_barrier(std::span<const StreamCall> images, std::span<const Venue> venues);
  Status enqueue_schedules(std::span<StreamCall> images, std::span<const Venue> venues);
  Status enqueue_batch(const Batch& batch, const Venue& venue);

  std::shared_ptr<Commons> commons_;
  device::stream::CudaScheduler& scheduler_;
  Team& processes_;
  bool has_images_;
  std::vector<int> counts_;
  ContextId context_;
  nccl::Delegate nccl_;

  // The first call that could use one of these two decides whether there is any.
  bool is_undecided_ = true;
  std::unique_ptr<NodeKernels> node_kernels_;
  std::unique_ptr<Pipeline> pipeline_;
  std::string refusal_;
  Status breakdown_;
};

// ---- Checks

Result<std::vector<Venue>> GpuStreamCollectives::find_venues(std::span<const StreamCall> images,
                                                             stream::Api api) {
  std::vector<Venue> venues;
  for (const StreamCall& image : images) {
    if (image.is_handed_over && is_default_stream(image.stream)) {
      return error(Code::kInvalidArgument, "the local image ", venues.size(),
                   " has a default stream, which means another one in each thread");
    }
    const auto first = std::ranges::find(images, image.stream, &StreamCall::stream) - images.begin();
    if (&images[first] != &image) {
      venues.push_back(venues[first]);
      continue;
    }
    Result<Venue> venue = scheduler_.find_venue(image.stream, api);
    WEFT_TRY(venue.status());
    // Their kernels would wait for each other, and CUDA does not promise to run both.
    if (const auto rival = std::ranges::find(venues, venue->station, &Venue::station);
        rival != venues.end()) {
      return error(Code::kInvalidArgument, "the local images ", rival - venues.begin(), " and ",
                   venues.size(), " are on one GPU, and so must use one stream");
    }
    if (!venues.empty() && device::launches_block()) {
      return error(Code::kUnsupported,
                   "with CUDA_LAUNCH_BLOCKING=1, one process cannot run a collective on several GPUs");
    }
    name_windows(*venue, image.call);
    venues.push_back(*venue);
  }
  return venues;
}

// A rank cannot learn where the others' data lies, so what a kernel needs is asked of every call that has
// one.
Status GpuStreamCollectives::check(const Collective& call, const Venue& venue) {
  // The program's threads may all be waiting for the stream.
  if (call.combination.user != nullptr) {
    return error(Code::kUnsupported, name_of(call.kind),
                 ": an operator of the program's cannot run on a stream");
  }
  Status outcome;
  call.all_data([&](const View& view) {
    Result<bool> is_on_gpu = view.size == 0 ? true : scheduler_.is_on_gpu(venue, view);
    if (!is_on_gpu.ok()) {
      outcome = is_on_gpu.status();
    } else if (has_kernel(call) && !*is_on_gpu) {
      outcome = error(Code::kInvalidArgument, name_of(call.kind), ": the buffer at ",
                      static_cast<void*>(view.origin),
                      " is on the host, but on a stream it must be on the GPU or managed");
    } else if (has_kernel(call) && !part_of(view)) {
      outcome = error(Code::kUnsupported, name_of(call.kind),
                      ": on a stream, a block must be contiguous, or evenly spaced runs of one size; "
                      "an exchange with neighbours and MPI's alltoallw take any layout");
    }
    return outcome.ok();
  });
  return outcome;
}

// ---- The choice. Null stands for a schedule.

Result<Carrier*> GpuStreamCollectives::choose(const Collective& call, std::span<const Venue> venues) {
  WEFT_TRY(breakdown_);
  Result<bool> is_for_nccl = has_images_ ? false : nccl_.takes(call, venues.front());
  WEFT_TRY(is_for_nccl.status());
  if (*is_for_nccl) {
    return &nccl_;
  }
  return processes_.resources().tuning.is_forced(call.kind) ? nullptr : choose_own(call, venues);
}

Result<Carrier*> GpuStreamCollectives::choose_own(const Collective& call, std::span<const Venue> venues) {
  const bool is_one_node = processes_.placement().node_count() == 1;
  if (is_undecided_ && has_kernel(call) &&
      (processes_.size() == 1 || processes_.resources().neighbourhood != nullptr)) {
    if (is_one_node) {
      breakdown_ = open_node_kernels(venues);
    } else if (!has_images_ && Pipeline::suits(processes_.placement(), call)) {
      breakdown_ = open_pipeline(venues.front());
    }
    if (!refusal_.empty() && processes_.rank() == 0) {
      commons_->explain_staging(call, refusal_);
    }
  }
  WEFT_TRY(breakdown_);
  Carrier* const carrier = is_one_node ? static_cast<Carrier*>(node_kernels_.get()) : pipeline_.get();
  if (carrier == nullptr || !carrier->fits(call)) {
    return nullptr;
  }
  WEFT_TRY(carrier->check_venues(venues));
  return carrier;
}

Status GpuStreamCollectives::open_node_kernels(std::span<const Venue> venues) {
  is_undecided_ = false;
  auto kernels = std::make_unique<NodeKernels>(
      commons_, MessageRanks(processes_.resources().messenger, processes_.group(), context_), venues,
      counts_);
  WEFT_TRY(kernels->open());
  const Connection& connection = kernels->connection();
  if (connection.refusal().empty()) {
    node_kernels_ = std::move(kernels);
  } else if (!connection.takes_turns()) {
    refusal_ = connection.refusal();
  }
  return {};
}

Status GpuStreamCollectives::open_pipeline(const Venue& venue) {
  is_undecided_ = false;
  auto pipeline = std::make_unique<Pipeline>(commons_, processes_, context_, venue);
  WEFT_TRY(pipeline->open());
  refusal_ = pipeline->refusal();
  pipeline_ = refusal_.empty() ? std::move(pipeline) : nullptr;
  return {};
}

// A sum suits every carrier.
Status GpuStreamCollectives::prepare(stream::Handle stream, stream::Api api) {
  Result<Venue> venue = scheduler_.find_venue(stream, api);
  WEFT_TRY(venue.status());
  const Buffer element{nullptr, sizeof(float)};
  const Collective sum{
      .kind = kAllreduce, .input = element, .output = element, .combination = {{ElementType::kFloat}}};
  return choose(sum, {&*venue, 1}).status();
}

// ---- Queueing

Status GpuStreamCollectives::enqueue(std::span<StreamCall> images, stream::Api api) {
  Result<std::vector<Venue>> venues = find_venues(images, api);
  WEFT_TRY(venues.status());
  for (std::size_t image = 0; image < images.size(); ++image) {
    WEFT_TRY(check(images[image].call, (*venues)[image]));
  }
  Result<Carrier*> carrier = choose(images.front().call, *venues);
  WEFT_TRY(carrier.status());
  return enqueue_in_full(*venues, operations_for(*carrier, images.front().call),
                         [&] { return enqueue_by(*carrier, images, *venues); });
}

// A single operation that fails has queued nothing. Of several, the first may count already.
Status GpuStreamCollectives::enqueue_in_full(std::span<const Venue> venues, std::size_t operations,
                                             FunctionRef<Status()> enqueue_all) {
  if (operations * venues.size() == 1) [[likely]] {
    return enqueue_all();
  }
  for (const Venue& venue : venues) {
    const auto images = static_cast<std::size_t>(std::ranges::count(venues, venue.station, &Venue::station));
    WEFT_TRY(scheduler_.check_room(venue, images * (venue.is_captured() ? operations : 1)));
  }
  Status queued = enqueue_all();
  if (!queued.ok()) {
    breakdown_ = queued.within("an earlier collective of the team may have been queued in part");
  }
  return queued;
}

Status GpuStreamCollectives::enqueue_by(Carrier* carrier, std::span<StreamCall> images,
                                        std::span<const Venue> venues) {
  if (carrier == nullptr) {
    return enqueue_schedules(images, venues);
  }
  const Collective& call = images.front().call;
  std::vector<Collective> parts(images.size());
  std::ranges::transform(images, parts.begin(), &StreamCall::call);
  WEFT_TRY(call.entry == Sync::kAll ? enqueue_barrier(images, venues) : Status());
  Result<std::string_view> path = carrier->enqueue(parts, venues);
  WEFT_TRY(path.status());
  WEFT_TRY(call.exit == Sync::kAll ? enqueue_barrier(images, venues) : Status());
  images.front().team->note_path(call, *path);
  return {};
}

Status GpuStreamCollectives::enqueue_barrier(std::span<const StreamCall> images,
                                             std::span<const Venue> venues) {
  std::vector<StreamCall> barrier(images.size());
  for (std::size_t image = 0; image < images.size(); ++image) {
    barrier[image].team = images[image].team;
  }
  Result<Carrier*> carrier = choose(barrier.front().call, venues);
  return carrier.ok() ? enqueue_by(*carrier, barrier, venues) : carrier.status();
}

// The images of a stream run as one operation, since each waits for the others.
Status GpuStreamCollectives::enqueue_schedules(std::span<StreamCall> images, std::span<const Venue> venues) {
  for (const Venue& venue : venues) {
    if (&*std::ranges::find(venues, venue.station, &Venue::station) != &venue) {
      continue;
    }
    auto work = std::make_unique<ScheduleWork>();
    std::vector<Team*> teams;
    for (std::size_t image = 0; image < images.size(); ++image) {
      if (venues[image].station == venue.station) {
        work->add(images[image]);
        teams.push_back(images[image].team);
      }
    }
    if (Status queued = scheduler_.enqueue_at(venue, std::move(work)); !queued.ok()) {
      std::ranges::for_each(teams, &Team::retract_persistent_plan);
      return queued;
    }
  }
  return {};
}

Status GpuStreamCollectives::enqueue_together(std::span<StreamCall> calls, stream::Api api) {
  if (calls.empty()) {
    return {};
  }
  Result<Venue> venue = scheduler_.find_venue(calls.front().stream, api);
  WEFT_TRY(venue.status());
  for (const StreamCall& part : calls) {
    WEFT_TRY(check(part.call, *venue));
  }
  std::vector<Batch> batches;
  for (StreamCall& part : calls) {
    Result<Carrier*> carrier = choose(part.call, {&*venue, 1});
    WEFT_TRY(carrier.status());
    const bool is_own_kernel = *carrier != nullptr && *carrier == node_kernels_.get();
    add_to(batches, part, *carrier, is_own_kernel ? node_kernels_->connection().most_packet_bytes() : 0);
  }
  std::size_t operations = 0;
  for (const Batch& batch : batches) {
    operations += operations_for(batch.carrier, batch.calls.front()->call);
  }
  return enqueue_in_full({&*venue, 1}, operations, [&] {
    for (const Batch& batch : batches) {
      name_windows(*venue, batch.calls.front()->call);
      WEFT_TRY(enqueue_batch(batch, *venue));
    }
    return Status();
  });
}

Status GpuStreamCollectives::enqueue_batch(const Batch& batch, const Venue& venue) {
  if (batch.calls.size() == 1) {
    return enqueue_by(batch.carrier, {batch.calls.front(), 1}, {&venue, 1});
  }
  std::vector<const Collective*> calls(batch.calls.size());
  std::ranges::transform(batch.calls, calls.begin(), [](const StreamCall* part) { return &part->call; });
  Result<std::string_view> path = node_kernels_->enqueue_bundle(calls, venue);
  WEFT_TRY(path.status());
  processes_.note_path(*calls.front(), *path);
  return {};
}

}  // namespace

StreamFactory stream_factory(std::shared_ptr<Commons> commons) {
  auto nccl = std::make_shared<nccl::Service>(commons->settings());
  return [commons = std::move(commons), nccl = std::move(nccl)](Team& processes, std::vector<int> counts) {
    return std::make_shared<GpuStreamCollectives>(commons, nccl, processes, std::move(counts));
  };
}

}  // namespace weft::coll::gpu
