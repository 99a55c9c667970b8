#include "device/endpoint/rings.h"

#include <sys/mman.h>

#include <algorithm>

namespace weft::device::endpoint {
namespace {

constexpr std::size_t kLargestPayloadBytes = std::size_t{abi::kMostCells} * abi::kCellBytes;

template <class T>
std::span<T> take(std::byte*& next, std::size_t count) {
  return {reinterpret_cast<T*>(std::exchange(next, next + count * sizeof(T))), count};
}

}  // namespace

Rings::~Rings() {
  if (is_registered_ && context_.alive()) {
    const CurrentContext current = context_.enter();
    context_.driver().mem_host_unregister(start_);
  }
  if (start_ != nullptr) {
    munmap(start_, size_bytes_);
  }
}

Status Rings::allocate(std::size_t queue_bytes, std::size_t ranks) {
  const std::size_t cells = queue_bytes / abi::kCellBytes;
  const std::size_t payload_bytes = queue_bytes + kLargestPayloadBytes;
  const std::size_t order_payload_bytes = std::max(queue_bytes, 4 * kLargestPayloadBytes);
  size_bytes_ = payload_bytes + order_payload_bytes + sizeof(abi::Board) + ranks * sizeof(abi::u64) +
                cells * (sizeof(abi::Request) + sizeof(abi::Answer) + sizeof(abi::Order));
  void* const mapping =
      mmap(nullptr, size_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    return errno_error(concat("cannot allocate ", size_bytes_, " bytes for the queues of kernels"));
  }
  start_ = static_cast<std::byte*>(mapping);
  madvise(start_, size_bytes_, MADV_DONTFORK);  // a copy on write would part the CPU's pages from the GPU's

  std::byte* next = start_;
  memory_.payload = take<std::byte>(next, payload_bytes);
  memory_.order_payload = take<std::byte>(next, order_payload_bytes);
  memory_.requests = take<abi::Request>(next, cells);
  memory_.answers = take<abi::Answer>(next, cells);
  memory_.orders = take<abi::Order>(next, cells);
  memory_.board = take<abi::Board>(next, 1).data();
  memory_.has_left = take<abi::u64>(next, ranks);

  const Driver& driver = context_.driver();
  constexpr unsigned int kFlags = CU_MEMHOSTREGISTER_DEVICEMAP;
  WEFT_TRY(driver.call(&Driver::mem_host_register, mapping, size_bytes_, kFlags));
  is_registered_ = true;
  return driver.call(&Driver::mem_host_get_device_pointer, &on_gpu_, mapping, 0U);
}

void Rings::describe(abi::Endpoint& endpoint) const {
  endpoint.board = as_seen_by_gpu<abi::Board>(memory_.board);
  endpoint.requests = as_seen_by_gpu<abi::Request>(memory_.requests.data());
  endpoint.answers = as_seen_by_gpu<abi::Answer>(memory_.answers.data());
  endpoint.payload = as_seen_by_gpu<abi::u8>(memory_.payload.data());
  endpoint.cell_count = static_cast<abi::u32>(memory_.requests.size());
  endpoint.request_cells = std::min(abi::kMostCells, endpoint.cell_count / 2);
  endpoint.orders = as_seen_by_gpu<abi::Order>(memory_.orders.data());
  endpoint.order_payload = as_seen_by_gpu<abi::u8>(memory_.order_payload.data());
  endpoint.has_left = as_seen_by_gpu<abi::u64>(memory_.has_left.data());
  endpoint.order_count = static_cast<abi::u32>(memory_.orders.size());
}

}  // namespace weft::device::endpoint
