#include "device/copier.h"

#include <algorithm>
#include <cstring>

namespace weft::device {

Result<std::unique_ptr<Copier>> Copier::create(const Context& context, TaskList& tasks,
                                               std::size_t slot_bytes) {
  const CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  std::unique_ptr<Copier> copier(new Copier(context, tasks, slot_bytes));
  WEFT_TRY(context.create(copier->stream_));
  WEFT_TRY(context.allocate_pinned(copier->pinned_, kSlots * slot_bytes));
  auto* pinned = static_cast<std::byte*>(copier->pinned_.get());
  for (Slot& slot : copier->slots_) {
    WEFT_TRY(context.create(slot.copied));
    slot.pinned = pinned;
    pinned += slot_bytes;
  }
  return copier;
}

Copier::~Copier() {
  if (slots_retired_ != slots_filled_ && context_.alive()) {
    const CurrentContext current = context_.enter();
    context_.driver().stream_synchronize(stream_.get());
  }
}

void Copier::start(const Copy& copy) {
  jobs_.push_back({.copy = copy});
  if (!linked()) {
    tasks_.push_back(*this);
  }
  // Completions are left to advance(), so that a chain of copies does not recurse.
  drive_stream();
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
      job.slots_in_use = 0;
    }
    slots_retired_ = slots_filled_;
    return true;
  }
  // If this fails, so do the calls below, and they report the cause.
  const CurrentContext current = context_.enter();
  const bool retired = retire_slots();
  return fill_slots() || retired;
}

bool Copier::retire_slots() {
  const std::size_t before = slots_retired_;
  for (; slots_retired_ != slots_filled_; ++slots_retired_) {
    const Slot& slot = slots_[slots_retired_ % kSlots];
    const CUresult result = context_.driver().event_query(slot.copied.get());
    if (result == CUDA_ERROR_NOT_READY) {
      break;
    }
    Job& job = *slot.job;
    --job.slots_in_use;
    if (result != CUDA_SUCCESS) {
      job.status = context_.driver().check(result, "copying GPU memory");
    } else if (job.copy.route == Route::kToPageable) {
      std::memcpy(job.copy.to + slot.offset, slot.pinned, slot.size_bytes);
    }
  }
  return slots_retired_ != before;
}

bool Copier::fill_slots() {
  const std::size_t before = slots_filled_;
  for (Job& job : jobs_) {
    while (!job.all_issued()) {
      if (slots_filled_ - slots_retired_ == kSlots) {
        return slots_filled_ != before;
      }
      job.status = issue(job, slots_[slots_filled_ % kSlots]);
    }
  }
  return slots_filled_ != before;
}

Status Copier::issue(Job& job, Slot& slot) {
  const Copy& copy = job.copy;
  const std::size_t left_bytes = copy.size_bytes - job.issued_bytes;
  slot.job = &job;
  slot.offset = job.issued_bytes;
  slot.size_bytes = copy.route == Route::kDirect ? left_bytes : std::min(left_bytes, slot_bytes_);

  std::byte* to = copy.route == Route::kToPageable ? slot.pinned : copy.to + slot.offset;
  const std::byte* from = copy.from + slot.offset;
  if (copy.route == Route::kFromPageable) {
    std::memcpy(slot.pinned, from, slot.size_bytes);
    from = slot.pinned;
  }
  const Driver& driver = context_.driver();
  WEFT_TRY(driver.call(&Driver::memcpy_async, device_address(to), device_address(from), slot.size_bytes,
                       stream_.get()));
  if (Status recorded = driver.call(&Driver::event_record, slot.copied.get(), stream_.get());
      !recorded.ok()) {
    driver.stream_synchronize(stream_.get());  // the copy must not outlive its completion
    return recorded;
  }
  job.issued_bytes += slot.size_bytes;
  ++job.slots_in_use;
  ++slots_filled_;
  return {};
}

bool Copier::complete_jobs() {
  bool completed = false;
  while (!jobs_.empty() && jobs_.front().all_issued() && jobs_.front().slots_in_use == 0) {
    // The completion may start another copy.
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    job.copy.completion->complete(std::move(job.status));
    completed = true;
  }
  return completed;
}

}  // namespace weft::device
