#include "device/endpoint/resources.h"

#include <algorithm>

namespace weft::device::endpoint {

BlockLayout::BlockLayout(const Shape& shape) {
  constexpr std::size_t kAlignment = 256;

  const auto ranks = static_cast<std::size_t>(shape.size);
  all_signals = shape.signal_count + ranks * abi::kCollectiveSignalsPerRank;
  scratch_bytes = std::max<std::size_t>(abi::kScratchBytes, ranks * abi::kLeastScratchBytesPerRank);

  const auto take = [&](std::size_t size_bytes) {
    return std::exchange(end, end + round_up(size_bytes, kAlignment));
  };
  take(sizeof(abi::Endpoint));
  scratch_regions = take(ranks * sizeof(abi::Region));
  trials = take(kMostNeighbours * sizeof(abi::u64));
  signals = take(all_signals * sizeof(abi::u64));
  scratch = take(scratch_bytes);
}

Status Resources::allocate(std::size_t queue_bytes, std::size_t ranks) {
  WEFT_TRY(rings_.allocate(queue_bytes, ranks));
  WEFT_TRY(context_.create(stream_));
  WEFT_TRY(context_.allocate(block_, layout_.end));
  WEFT_TRY(context_.driver().call(&Driver::memset_d8_async, block_.get(), std::uint8_t{0}, layout_.end,
                                  stream_.get()));
  WEFT_TRY(synchronize());
  return launcher_.emplace(module_, *rings_.memory().board, reinterpret_cast<abi::Endpoint*>(block()))
      .start();
}

Status Resources::copy(void* to, const void* from, std::size_t size_bytes) const {
  WEFT_TRY(context_.driver().call(&Driver::memcpy_async, device_address(to), device_address(from), size_bytes,
                                  stream_.get()));
  return synchronize();
}

Status Resources::write_trial(std::byte* cell) const {
  WEFT_TRY(module_.launch_trial(cell, stream_.get()));
  return synchronize();
}

Result<abi::Region*> Resources::make_table(std::span<const abi::Region> regions) {
  Owned<CUdeviceptr>& table = tables_.emplace_back();
  WEFT_TRY(context_.allocate(table, regions.size_bytes()));
  WEFT_TRY(copy(as_pointer(table.get()), regions.data(), regions.size_bytes()));
  return reinterpret_cast<abi::Region*>(table.get());
}

void Resources::wait_for_kernels() const {
  while (context_.alive()) {
    const CurrentContext current = context_.enter();
    // That is the answer while another thread captures a graph.
    if (context_.driver().ctx_synchronize() != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace weft::device::endpoint
