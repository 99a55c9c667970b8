#include "coll/gpu/connection.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "host/base/system.h"

namespace weft::coll::gpu {

using device::Driver;

Connection::Connection(std::shared_ptr<Commons> commons, NodeRanks& processes,
                       std::span<const device::Context* const> contexts, std::vector<int> counts)
    : commons_(std::move(commons)),
      processes_(processes),
      counts_(std::move(counts)),
      ranks_(std::accumulate(counts_.begin(), counts_.end(), 0)),
      first_rank_(std::accumulate(counts_.begin(), counts_.begin() + processes.rank(), 0)) {
  for (const device::Context* context : contexts) {
    Image& image = images_.emplace_back(Image{&commons_->workspace_in(*context)});
    image.arguments.rank = first_rank_ + static_cast<int>(images_.size()) - 1;
    image.arguments.ranks = ranks_;
  }
}

// Each stage is local and bounded. The exchange after it orders it before every rank's next stage.
Status Connection::open(Use use) {
  if (ranks_ > kMaxRanks) {
    refusal_ = concat("the kernels take at most ", kMaxRanks, " ranks");
    return {};
  }
  WEFT_TRY(run_stage(&Connection::check_counts));
  survey_gpus();
  if (use == Use::kStreams && takes_turns()) {
    refusal_ = "ranks share a GPU";
  }
  peers_may_be_writing_ = true;
  for (const auto stage : {&Connection::prepare_scratch, &Connection::map_peers, &Connection::write_trial,
                           &Connection::read_trial}) {
    WEFT_TRY(refusal_.empty() ? run_stage(stage) : Status());
  }
  WEFT_TRY(refusal_.empty() ? open_switch() : Status());
  peers_may_be_writing_ = false;
  if (!refusal_.empty()) {
    release();
  }
  return {};
}

Status Connection::open_switch() {
  if (!commons_->limits().wants_switch || ranks_ == 1 || ranks_ != processes_.size()) {
    return {};
  }
  const Image& image = images_.front();
  switch_.emplace(*commons_->space().sharing(), planner_->layout().box_bytes);
  WEFT_TRY(switch_->open(processes_, *image.workspace, *image.scratch));
  if (switch_->refusal().empty()) {
    planner_->use_switch();
  } else if (first_rank_ == 0) {
    commons_->note_once(concat("GPU collectives do without the switch: ", switch_->refusal()));
  }
  return {};
}

Status Connection::run_stage(Status (Connection::*stage)(Image&)) {
  Status outcome;
  for (auto image = images_.begin(); image != images_.end() && outcome.ok(); ++image) {
    outcome = (this->*stage)(*image);
  }
  return share_outcome(outcome);
}

Status Connection::share_outcome(const Status& outcome) {
  reports_.resize(ranks_);
  std::vector<Report> heard(counts_.size());
  for (int index = 0; index < std::ranges::max(counts_); ++index) {
    const Image& image = images_[std::min<std::size_t>(index, images_.size() - 1)];
    const device::Context& context = image.workspace->context();
    Report mine{
        .scratch = image.scratch != nullptr ? image.scratch->memory.handle : CUipcMemHandle(),
        .process = process_token(),
        .scratch_address = image.scratch != nullptr ? image.scratch->memory.address : 0,
        .context = context.handle(),
        .gpu = context.gpu(),
        .multiprocessors = context.multiprocessors() / static_cast<int>(commons_->settings().gpu_engines),
        .images_in_context = images_in_context_of(image)};
    outcome.message().copy(mine.failure, sizeof(mine.failure) - 1);
    WEFT_TRY(processes_.exchange(bytes_of(mine), std::as_writable_bytes(std::span(heard))));
    int first_rank = 0;
    for (int process = 0; process < processes_.size(); ++process) {
      if (index < counts_[process]) {
        reports_[first_rank + index] = heard[process];
      }
      first_rank += counts_[process];
    }
  }
  for (int rank = 0; rank < ranks_ && refusal_.empty(); ++rank) {
    if (reports_[rank].failure[0] != '\0') {
      refusal_ = concat("rank ", rank, ": ", static_cast<const char*>(reports_[rank].failure));
    }
  }
  return {};
}

int Connection::images_in_context_of(const Image& image) const {
  return static_cast<int>(std::ranges::count(images_, image.workspace, &Image::workspace));
}

Status Connection::check_counts(Image& image) {
  if (images_in_context_of(image) > kMaxImagesPerLaunch) {
    return error(Code::kUnsupported, "the kernels take at most ", kMaxImagesPerLaunch, " images on a GPU");
  }
  return {};
}

// The images of one context divide its multiprocessors. Any other two ranks on a GPU share it by turns.
void Connection::survey_gpus() {
  Limits limits = commons_->limits();
  int blocks = limits.blocks;
  for (const Report& report : reports_) {
    const auto on_its_gpu = std::ranges::count_if(reports_, [&](const Report& other) {
      return std::memcmp(&other.gpu, &report.gpu, sizeof(CUuuid)) == 0;
    });
    shares_a_gpu_ |= on_its_gpu > report.images_in_context;
    blocks = std::min(blocks, std::min(limits.blocks, report.multiprocessors) / report.images_in_context);
    if (report.images_in_context > 1 && limits.forced == Algorithm::kRing) {
      limits.forced = Algorithm::kTwoShot;
    }
  }
  planner_.emplace(limits, ranks_, std::max(blocks, 1));
}

Status Connection::prepare_scratch(Image& image) {
  const ScratchLayout& layout = planner_->layout();
  WEFT_TRY(images_in_context_of(image) > 1 ? image.workspace->load(Kernels::Set::kForImages) : Status());
  Result<std::unique_ptr<Scratch>> scratch = image.workspace->take(layout.size_bytes);
  WEFT_TRY(scratch.status());
  image.scratch = std::move(*scratch);
  image.scratch->mailbox() = {};
  image.arguments.layout = layout;
  image.arguments.bulletin = &image.scratch->mailbox().bulletin;
  return run_on_stream(image, [&](CUstream stream) {
    return commons_->space().driver().call(&Driver::memset_d8_async, image.scratch->memory.address,
                                           std::uint8_t{0}, layout.boxes_offset, stream);
  });
}

Status Connection::map_peers(Image& image) {
  const Image& first_here = *std::ranges::find(images_, image.workspace, &Image::workspace);
  for (int rank = 0; rank < ranks_; ++rank) {
    if (&first_here != &image) {
      image.arguments.scratch[rank] = first_here.arguments.scratch[rank];
    } else if (const Status mapped = map_peer(image, rank); !mapped.ok()) {
      return mapped.within(concat("cannot map the GPU memory of rank ", rank));
    }
  }
  return {};
}

Status Connection::map_peer(Image& image, int rank) {
  const device::Context& context = image.workspace->context();
  const Driver& driver = context.driver();
  if (const Report& other = reports_[rank]; other.process == process_token()) {
    image.arguments.scratch[rank] = device::as_pointer(other.scratch_address);
    return image.workspace->call_driver([&] {
      const CUresult result =
          other.context == context.handle() ? CUDA_SUCCESS : driver.ctx_enable_peer_access(other.context, 0);
      return result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                 ? Status()
                 : driver.check(result, driver.ctx_enable_peer_access.name());
    });
  }
  device::Owned<CUdeviceptr>& mapping = mappings_.emplace_back();
  const auto map = [&] { return context.map(mapping, reports_[rank].scratch); };
  Status mapped = image.workspace->call_driver(map);
  if (mapped.code() == Code::kOutOfResources) {
    // It may collide with what the cache holds of freed memory.
    commons_->space().sharing()->close_idle_mappings();
    mapped = image.workspace->call_driver(map);
  }
  image.arguments.scratch[rank] = device::as_pointer(mapping.get());
  return mapped;
}

// With PCIe access control or an IOMMU in the way, the driver grants peer access and the writes get lost.
Status Connection::write_trial(Image& image) {
  const Kernels& kernels = image.workspace->kernels();
  return run_on_stream(image,
                       [&](CUstream stream) { return kernels.launch_trial_write(image.arguments, stream); });
}

Status Connection::read_trial(Image& image) {
  auto& trial = image.scratch->mailbox().trial;
  WEFT_TRY(run_on_stream(image, [&](CUstream stream) {
    return commons_->space().driver().call(&Driver::memcpy_async, device::device_address(trial),
                                           image.scratch->memory.address + offsetof(Control, trial),
                                           sizeof(trial), stream);
  }));
  for (int rank = 0; rank < ranks_; ++rank) {
    if (trial[rank] != static_cast<std::uint64_t>(rank) + 1) {
      return error(Code::kSystem, "a trial write from the GPU of rank ", rank,
                   " did not arrive; PCIe access control (ACS) or an IOMMU may be in the way");
    }
  }
  return {};
}

void Connection::shut() {
  taint();
  if (std::exchange(is_shut_, true)) {
    return;
  }
  for (const Image& image : images_) {
    const device::Context& context = image.workspace->context();
    if (context.alive()) {
      const device::CurrentContext current = context.enter();
      CUstream stream = image.scratch->stream.get();
      context.driver().memset_d8_async(image.scratch->memory.address + offsetof(Control, is_shut), 1, 1,
                                       stream);
      context.driver().stream_synchronize(stream);
    }
  }
}

void Connection::release() {
  // Peers may have begun calls that a rank which has aborted never came to.
  peers_may_be_writing_ |= commons_->lane().was_cut_short();
  if (switch_ && !peers_may_be_writing_) {
    switch_->release();
  }
  device::CudaSharing& sharing = *commons_->space().sharing();
  sharing.start_unmapping(std::exchange(mappings_, {}));
  if (!commons_->lane().in_progress()) {
    sharing.mapper().close_now();
  }
  for (Image& image : images_) {
    if (image.scratch != nullptr) {
      image.workspace->give_back(std::move(image.scratch), !peers_may_be_writing_);
    }
  }
}

}  // namespace weft::coll::gpu
