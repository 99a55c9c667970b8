#include "coll/gpu/connection.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "coll/gpu/arrangement.h"

namespace weft::coll::gpu {
namespace {

using device::CurrentContext;
using device::Driver;

Status barrier(NodeRanks& ranks) {
  const std::byte mine{};
  std::array<std::byte, kMaxRanks> all{};
  return ranks.exchange(bytes_of(mine), std::span(all).first(ranks.size()));
}

}  // namespace

// Each stage is local and bounded. The exchange after it orders it before every rank's next stage.
Status Connection::open() {
  peers_may_be_writing_ = true;
  for (const auto stage : {&Connection::prepare_scratch, &Connection::map_peers, &Connection::write_trial,
                           &Connection::read_trial}) {
    WEFT_TRY(share_outcome((this->*stage)()));
    if (!refusal_.empty()) {
      break;
    }
  }
  peers_may_be_writing_ = false;
  if (!refusal_.empty()) {
    release();
  }
  return {};
}

Status Connection::prepare_scratch() {
  const ScratchLayout layout = Planner(limits_, ranks_.size(), context_.multiprocessors()).layout();
  Result<std::unique_ptr<Scratch>> scratch = workspace_.take(layout.size_bytes);
  WEFT_TRY(scratch.status());
  scratch_ = std::move(*scratch);
  scratch_->mailbox() = {};
  return run_on_stream([&](CUstream stream) {
    return context_.driver().call(&Driver::memset_d8_async, scratch_->memory.get(), std::uint8_t{0},
                                  layout.boxes_offset, stream);
  });
}

Status Connection::map_peers() {
  const CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  int multiprocessors = context_.multiprocessors();
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    const Report& peer = reports_[rank];
    multiprocessors = std::min(multiprocessors, peer.multiprocessors);
    shares_a_gpu_ |= std::any_of(reports_.begin(), reports_.begin() + rank, [&](const Report& earlier) {
      return std::memcmp(&earlier.gpu, &peer.gpu, sizeof(CUuuid)) == 0;
    });
    if (rank == ranks_.rank()) {
      arguments_.scratch[rank] = device::as_pointer(scratch_->memory.get());
      continue;
    }
    if (Status mapped = sharing_.map_for_good(context_, mappings_.emplace_back(), peer.scratch);
        !mapped.ok()) {
      return mapped.within(concat("cannot map the GPU memory of rank ", rank));
    }
    arguments_.scratch[rank] = device::as_pointer(mappings_.back().get());
  }
  planner_.emplace(limits_, ranks_.size(), multiprocessors);
  arguments_.layout = planner_->layout();
  arguments_.bulletin = &scratch_->mailbox().bulletin;
  arguments_.rank = ranks_.rank();
  arguments_.ranks = ranks_.size();
  return {};
}

// With PCIe access control or an IOMMU in the way, the driver grants peer access and the writes get lost.
Status Connection::write_trial() {
  return run_on_stream(
      [&](CUstream stream) { return workspace_.kernels().launch_trial_write(arguments_, stream); });
}

Status Connection::read_trial() {
  auto& trial = scratch_->mailbox().trial;
  WEFT_TRY(run_on_stream([&](CUstream stream) {
    return context_.driver().call(&Driver::memcpy_async, device::device_address(trial),
                                  scratch_->memory.get() + offsetof(Control, trial), sizeof(trial), stream);
  }));
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    if (trial[rank] != static_cast<std::uint64_t>(rank) + 1) {
      return error(Code::kSystem, "a trial write from the GPU of rank ", rank,
                   " did not arrive; PCIe access control (ACS) or an IOMMU may be in the way");
    }
  }
  return {};
}

Status Connection::share_outcome(const Status& outcome) {
  Report mine{.gpu = context_.gpu(), .multiprocessors = context_.multiprocessors()};
  if (scratch_ != nullptr) {
    mine.scratch = scratch_->exported;
  }
  outcome.message().copy(mine.failure, sizeof(mine.failure) - 1);
  reports_.resize(ranks_.size());
  WEFT_TRY(ranks_.exchange(bytes_of(mine), std::as_writable_bytes(std::span(reports_))));
  for (int rank = 0; rank < ranks_.size() && refusal_.empty(); ++rank) {
    if (reports_[rank].failure[0] != '\0') {
      refusal_ = concat("rank ", rank, ": ", static_cast<const char*>(reports_[rank].failure));
    }
  }
  return {};
}

Result<std::string_view> Connection::run(const Collective& call, std::size_t largest_bytes) {
  const Plan plan = planner_->plan(call, largest_bytes);
  KernelArguments arguments = arrange(arguments_, call, plan, ++calls_);
  const auto launch = [&](CUstream stream) { return workspace_.kernels().launch(plan, arguments, stream); };
  // Processes on one GPU take turns, so a kernel that waited for another would spin away its time slice.
  // With one step to a launch, and barriers between them, every wait in a kernel is over before it starts.
  const bool is_stepwise = shares_a_gpu_ && !limits_.spins_on_a_shared_gpu;
  peers_may_be_writing_ = true;
  for (; is_stepwise && arguments.first_step + 1 < plan.steps; ++arguments.first_step) {
    arguments.end_step = arguments.first_step + 1;
    WEFT_TRY(run_on_stream(launch));
    WEFT_TRY(barrier(ranks_));
  }
  arguments.end_step = kAllSteps;
  WEFT_TRY(run_on_stream(launch));
  WEFT_TRY(take_fault(*arguments.bulletin, arguments));
  // The last step has waited for all that the peers write to this rank.
  peers_may_be_writing_ = false;
  return path_name(plan.algorithm, is_stepwise);
}

// Returns when the work has ended, even after a failure, as it uses the caller's buffers.
Status Connection::run_on_stream(FunctionRef<Status(CUstream)> enqueue) {
  const Driver& driver = context_.driver();
  CUstream stream = scratch_->stream.get();
  {
    const CurrentContext current = context_.enter();
    WEFT_TRY(current.status());
    WEFT_TRY(enqueue(stream));
  }
  CUresult outcome = CUDA_ERROR_NOT_READY;
  Status waited = ranks_.wait_until([&] {
    const CurrentContext current = context_.enter();
    outcome = driver.stream_query(stream);
    return outcome != CUDA_ERROR_NOT_READY;
  });
  if (waited.ok()) {
    return outcome == CUDA_SUCCESS ? Status()
                                   : driver.check(outcome, concat("the GPU of rank ", ranks_.rank()));
  }
  // Pairs with the load in spin_until().
  std::atomic_ref(scratch_->mailbox().bulletin.absent_ranks)
      .store(~std::uint64_t{0}, std::memory_order_release);
  const CurrentContext current = context_.enter();
  driver.stream_synchronize(stream);
  return waited;
}

void Connection::release() {
  sharing_.unmap(std::exchange(mappings_, {}));
  if (scratch_ != nullptr && !peers_may_be_writing_) {
    workspace_.give_back(std::move(scratch_));
  }
}

}  // namespace weft::coll::gpu
