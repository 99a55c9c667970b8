#include "host/proxy/request_ring.h"

namespace weft::proxy {

RequestRing::RequestRing(const Gpu::Memory& memory)
    : board_(memory.board),
      requests_(memory.requests.data()),
      answers_(memory.answers.data()),
      payload_(memory.payload.data()),
      mask_(memory.requests.size() - 1) {
  const std::size_t overhang = memory.payload.size() / abi::kCellBytes - memory.requests.size();
  most_cells_ = static_cast<std::uint32_t>(
      std::min({overhang + 1, memory.requests.size(), std::size_t{abi::kMostCells}}));
}

bool RequestRing::free_cells() {
  while (!holding_.empty() &&
         load_acquire(answers_[holding_.front() & mask_].released) == holding_.front() + 1) {
    holding_.pop();
  }
  const std::uint64_t freed = holding_.empty() ? next_ : holding_.front();
  if (freed == freed_) {
    return false;
  }
  freed_ = freed;
  store_release(board_->freed, freed);
  return true;
}

std::byte* RequestRing::value_of(const KernelRequest& request) const {
  abi::u64& value = answers_[request.ticket & mask_].value;
  value = 0;
  return reinterpret_cast<std::byte*>(&value);
}

// A thread that still runs may have left a gap before the requests of a kernel that has ended.
std::uint64_t RequestRing::end_of_written() const {
  std::uint64_t end = freed_ + mask_ + 1;
  while (end > next_ && (load_acquire(requests_[(end - 1) & mask_].head) & abi::kValid) == 0) {
    --end;
  }
  return end;
}

}  // namespace weft::proxy
