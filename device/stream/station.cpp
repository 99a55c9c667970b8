#include "device/stream/station.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>

#include "host/base/bytes.h"

extern "C" const unsigned char weft_stream_kernel_image[];

namespace weft::device::stream {
namespace {

Status register_for_kernels(const Driver& driver, void* memory, std::size_t size_bytes) {
  constexpr unsigned int kFlags = CU_MEMHOSTREGISTER_DEVICEMAP;
  WEFT_TRY(driver.call(&Driver::mem_host_register, memory, size_bytes, kFlags));
  CUdeviceptr on_device = 0;
  Status outcome = driver.call(&Driver::mem_host_get_device_pointer, &on_device, memory, 0U);
  if (outcome.ok() && on_device != device_address(memory)) {
    outcome = error(Code::kUnsupported, "this GPU cannot reach registered memory at its host address");
  }
  if (!outcome.ok()) {
    driver.mem_host_unregister(memory);
  }
  return outcome;
}

}  // namespace

Result<std::unique_ptr<Station>> Station::create(CudaSpace& space, const CudaSpace::Home& home,
                                                 std::size_t operations, std::size_t slot_bytes) {
  const Context& context = *home.context;
  const CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  std::unique_ptr<Station> station(new Station(space, home, slot_bytes));
  WEFT_TRY(context.driver().call(&Driver::ctx_get_device, &station->ordinal_));
  WEFT_TRY(context.create(station->idle_stream_));
  WEFT_TRY(station->graph_order_.open(station->idle_stream_.get()));
  WEFT_TRY(station->load_kernel());
  WEFT_TRY(station->pin_memory(operations));
  if (Result<Buffer> cells = home.depot->trial_cells(); cells.ok()) {
    station->depot_share_ = station->try_share(*cells);
  }
  return station;
}

std::optional<Share> Station::try_share(const Buffer& memory) const {
  Result<Share> share = space_.sharing()->share(memory);
  return share.ok() ? std::optional(*share) : std::nullopt;
}

Status Station::load_kernel() {
  Owned<CUmodule> module;
  WEFT_TRY(context_.load(module, weft_stream_kernel_image));
  WEFT_TRY(
      context_.driver().call(&Driver::module_get_function, &kernel_, module.get(), "weft_stream_operation"));
  module_ = module.get();
  module.abandon();
  return {};
}

Status Station::pin_memory(std::size_t operations) {
  const std::size_t mailbox_count = operations * kMostBlocks;
  const std::size_t slot_stride = round_up(slot_bytes_ + kVectorBytes, 4 * kKiB);
  const std::size_t data_bytes = kSlots * slot_stride;
  const std::size_t notepads_offset = data_bytes + mailbox_count * sizeof(Mailbox);
  const std::size_t segments_offset = notepads_offset + operations * sizeof(Notepad);
  const std::size_t size_bytes =
      round_up(segments_offset + kSlots * kSlotSegments * sizeof(Segment), 64 * kKiB);
  void* memory = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return errno_error("mapping the memory of stream-ordered operations");
  }
  // After a fork, the parent's next write could otherwise move a page away from under the GPU.
  madvise(memory, size_bytes, MADV_DONTFORK);
  if (Status registered = register_for_kernels(context_.driver(), memory, size_bytes); !registered.ok()) {
    munmap(memory, size_bytes);
    return registered;
  }

  auto* const data = static_cast<std::byte*>(memory);
  pinned_ = {data, size_bytes};
  mailboxes_ = {reinterpret_cast<Mailbox*>(data + data_bytes), mailbox_count};
  slot_segments_ = reinterpret_cast<Segment*>(data + segments_offset);
  for (Notepad& notepad : std::span(reinterpret_cast<Notepad*>(data + notepads_offset), operations)) {
    free_notepads_.push_back(&notepad);
  }
  for (std::size_t first = 0; first < mailbox_count; first += kMostBlocks) {
    free_mailboxes_.push_back(&mailboxes_[first]);
  }
  for (std::size_t index = 0; index < kSlots; ++index) {
    free_slots_.push_back({static_cast<std::uint8_t>(index),
                           {slot_segments_ + index * kSlotSegments, kSlotSegments},
                           data + index * slot_stride});
  }
  return {};
}

Status Station::launch(const Grid& grid, CUstream stream) const {
  Mailbox* mailboxes = grid.mailboxes;
  Segment* slot_segments = slot_segments_;
  void* parameters[] = {&mailboxes, &slot_segments};
  return context_.driver().call(&Driver::launch_kernel, kernel_, grid.blocks, 1U, 1U, grid.threads, 1U, 1U,
                                0U, stream, parameters, nullptr);
}

Status Station::find_fault() const {
  if (!context_.alive()) {
    return error(Code::kSystem, "the CUDA context has failed or was destroyed");
  }
  const CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  const CUresult result = context_.driver().stream_query(idle_stream_.get());
  return result == CUDA_ERROR_NOT_READY ? Status()
                                        : context_.driver().check(result, "the CUDA context has failed");
}

Status Station::synchronize() const {
  if (!context_.alive()) {
    return {};
  }
  const CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  return context_.driver().call(&Driver::ctx_synchronize);
}

Station::Grid Station::take_grid(std::size_t size_bytes) {
  const std::size_t blocks = std::clamp<std::size_t>(divide_up(size_bytes, slot_bytes_), 1, kMostBlocks);
  const std::size_t vectors = std::min(size_bytes, slot_bytes_) / kVectorBytes;
  const std::size_t threads =
      std::clamp<std::size_t>(round_up(vectors / 4, kWarpThreads), kWarpThreads, kMostThreads);
  const Grid grid{free_mailboxes_.back(), static_cast<unsigned int>(blocks),
                  static_cast<unsigned int>(threads)};
  free_mailboxes_.pop_back();
  return grid;
}

Slot Station::take_slot() {
  const Slot slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

Notepad* Station::take_notepad() {
  Notepad* const notepad = free_notepads_.back();
  free_notepads_.pop_back();
  *notepad = {};
  return notepad;
}

Station::Event Station::take_event() {
  if (free_events_.empty()) {
    return std::make_unique<Owned<CUevent>>();
  }
  Event event = std::move(free_events_.back());
  free_events_.pop_back();
  return event;
}

void Station::close() {
  for (Mailbox& mailbox : mailboxes_) {
    std::atomic_ref(mailbox.order).store(kLastOrder, std::memory_order_release);
  }
}

// A kernel that has been dismissed may still be reading its mailbox.
void Station::release() {
  if (!context_.alive() || !synchronize().ok()) {
    return;
  }
  const CurrentContext current = context_.enter();
  context_.driver().module_unload(module_);
  if (context_.driver().mem_host_unregister(pinned_.data()) == CUDA_SUCCESS) {
    munmap(pinned_.data(), pinned_.size());
  }
  mailboxes_ = {};
}

}  // namespace weft::device::stream
