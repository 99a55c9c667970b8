#include "device/copier.h"

#include <algorithm>

#include "device/pointer.h"
#include "host/layout/pack.h"

namespace weft::device {
namespace {

Spot advanced(const Spot& spot, std::size_t bytes) {
  return {spot.view, spot.offset + bytes};
}

CUdeviceptr address_of(const Spot& contiguous) {
  return device_address(contiguous.view.origin) + contiguous.offset;
}

}  // namespace

Result<std::unique_ptr<Copier>> Copier::create(const Context& context, TaskList& tasks,
                                               std::size_t slot_bytes) {
  const CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  const std::size_t table_pieces = std::max(slot_bytes / sizeof(Piece), 2 * kInlinePieces);
  std::unique_ptr<Copier> copier(new Copier(context, tasks, slot_bytes));
  WEFT_TRY(context.create(copier->stream_));
  WEFT_TRY(context.allocate_pinned(copier->pinned_, kSlots * slot_bytes));
  WEFT_TRY(context.allocate_pinned(copier->pinned_tables_, kSlots * table_pieces * sizeof(Piece)));
  for (std::size_t index = 0; index < kSlots; ++index) {
    copier->slots_[index] = {static_cast<std::byte*>(copier->pinned_.get()) + index * slot_bytes,
                             static_cast<Piece*>(copier->pinned_tables_.get()) + index * table_pieces};
  }
  for (Step& step : copier->steps_) {
    WEFT_TRY(context.create(step.ended));
  }
  // Contiguous copies do without it, as on a card that is too old.
  if (auto kernel = CopyKernel::load(context, copier->stream_.get(), table_pieces); kernel.ok()) {
    copier->kernel_ = std::move(*kernel);
  } else {
    copier->why_no_kernel_ = kernel.status();
  }
  return copier;
}

Copier::~Copier() {
  if (steps_retired_ != steps_issued_ && context_.alive()) {
    const CurrentContext current = context_.enter();
    context_.driver().stream_synchronize(stream_.get());
  }
}

void Copier::start(const Copy& copy) {
  // If this fails, so do the calls below, and they report the cause.
  const CurrentContext current = context_.enter();
  Job& job = jobs_.emplace_back(Job{.copy = copy});
  job.route = choose_route(job.copy);
  stay_in(tasks_);
  // Completions are left to advance(), so that a chain of copies does not recurse.
  issue_steps();
}

Copier::Route Copier::choose_route(Copy& copy) const {
  if (copy.from.view.on_host() && !reach_directly(copy.from, copy.to, copy.size_bytes)) {
    return Route::kFromSlots;
  }
  if (copy.to.view.on_host() && !reach_directly(copy.to, copy.from, copy.size_bytes)) {
    return Route::kToSlots;
  }
  return Route::kDirect;
}

// Where a kernel will do the copy, `host` is changed to the address at which kernels see it.
bool Copier::reach_directly(Spot& host, const Spot& device, std::size_t size_bytes) const {
  if (!host.view.is_contiguous() ||
      !is_pinned(context_.driver(), host.view.origin + host.offset, size_bytes)) {
    return false;
  }
  if (device.view.is_contiguous()) {
    return true;
  }
  CUdeviceptr mapped = 0;
  if (context_.driver().mem_host_get_device_pointer(&mapped, host.view.origin + host.offset, 0) !=
      CUDA_SUCCESS) {
    return false;
  }
  host = {Buffer::host(as_pointer(mapped), size_bytes)};
  return true;
}

bool Copier::advance() {
  const bool moved = drive_stream();
  const bool completed = complete_jobs();
  if (jobs_.empty()) {
    unlink();
  }
  return moved || completed;
}

bool Copier::drive_stream() {
  if (!context_.alive()) [[unlikely]] {
    for (Job& job : jobs_) {
      job.status = error(Code::kSystem, "the CUDA context failed or was destroyed during a copy");
      job.steps_running = 0;
    }
    steps_retired_ = steps_issued_;
    slots_returned_ = slots_taken_;
    return true;
  }
  const CurrentContext current = context_.enter();
  if (!retire_steps()) {
    return false;
  }
  issue_steps();
  return true;
}

bool Copier::retire_steps() {
  const std::size_t before = steps_retired_;
  for (; steps_retired_ != steps_issued_; ++steps_retired_) {
    const Step& step = steps_[steps_retired_ % kSteps];
    const CUresult result = context_.driver().event_query(step.ended.get());
    if (result == CUDA_ERROR_NOT_READY) {
      break;
    }
    Job& job = *step.job;
    --job.steps_running;
    slots_returned_ += job.needs_slots() ? 1 : 0;
    if (result != CUDA_SUCCESS) {
      job.status = context_.driver().check(result, "copying GPU memory");
    } else if (job.route == Route::kToSlots) {
      unpack(job.copy.to.view, job.copy.to.offset + step.offset, {step.slot.data, step.size_bytes});
    }
  }
  return steps_retired_ != before;
}

void Copier::issue_steps() {
  for (Job& job : jobs_) {
    while (!job.all_issued()) {
      if (steps_issued_ - steps_retired_ == kSteps ||
          (job.needs_slots() && slots_taken_ - slots_returned_ == kSlots)) {
        return;
      }
      job.status = issue(job, steps_[steps_issued_ % kSteps]);
    }
  }
}

Status Copier::issue(Job& job, Step& step) {
  step.job = &job;
  step.slot = slots_[slots_taken_ % kSlots];
  step.offset = job.issued_bytes;
  const Driver& driver = context_.driver();
  Result<std::size_t> queued_bytes = enqueue(job, step);
  Status status = queued_bytes.ok() ? driver.call(&Driver::event_record, step.ended.get(), stream_.get())
                                    : queued_bytes.status();
  if (!status.ok()) {
    driver.stream_synchronize(stream_.get());  // what was queued must not outlive its completion
    return status;
  }
  step.size_bytes = *queued_bytes;
  job.issued_bytes += step.size_bytes;
  ++job.steps_running;
  ++steps_issued_;
  slots_taken_ += job.needs_slots() ? 1 : 0;
  return {};
}

// Queues as much of the job as one step takes, and returns how much that is.
Result<std::size_t> Copier::enqueue(const Job& job, const Step& step) {
  Spot to = advanced(job.copy.to, step.offset);
  Spot from = advanced(job.copy.from, step.offset);
  std::size_t size_bytes = job.copy.size_bytes - step.offset;
  if (job.route != Route::kDirect) {
    size_bytes = std::min(size_bytes, slot_bytes_);
    Spot& on_host = job.route == Route::kToSlots ? to : from;
    on_host = {Buffer::host(step.slot.data, size_bytes)};
  }
  const bool contiguous = to.view.is_contiguous() && from.view.is_contiguous();
  if (!contiguous) {
    if (kernel_ == nullptr) {
      return error(Code::kUnsupported, "GPU memory with gaps needs a kernel that could not be loaded: ",
                   why_no_kernel_.message());
    }
    size_bytes = kernel_->prepare(to, from, size_bytes, step.slot.table);
  }
  if (job.route == Route::kFromSlots) {
    pack(job.copy.from.view, job.copy.from.offset + step.offset, {step.slot.data, size_bytes});
  }
  WEFT_TRY(contiguous ? enqueue_copy(to, from, size_bytes, job.copy.from_context) : kernel_->launch());
  return size_bytes;
}

Status Copier::enqueue_copy(const Spot& to, const Spot& from, std::size_t size_bytes,
                            CUcontext from_context) {
  const Driver& driver = context_.driver();
  if (from_context == nullptr) {
    return driver.call(&Driver::memcpy_async, address_of(to), address_of(from), size_bytes, stream_.get());
  }
  // Only this form copies pool and virtual memory that has not been opened to the other GPU.
  return driver.call(&Driver::memcpy_peer_async, address_of(to), context_.handle(), address_of(from),
                     from_context, size_bytes, stream_.get());
}

bool Copier::complete_jobs() {
  bool completed = false;
  while (!jobs_.empty() && jobs_.front().all_issued() && jobs_.front().steps_running == 0) {
    // The completion may start another copy.
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    job.copy.completion->complete(std::move(job.status));
    completed = true;
  }
  return completed;
}

}  // namespace weft::device
