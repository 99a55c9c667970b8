#pragma once

#include <cstdint>

#include "host/proxy/fifo.h"
#include "host/proxy/pinned.h"
#include "host/proxy/wire.h"

namespace weft::proxy {

// A request of a kernel, as weft/device/abi.h describes it.
struct KernelRequest {
  std::uint64_t ticket = 0;
  std::uint64_t head = 0;
  abi::Kind kind = abi::Kind::kFence;
  std::uint8_t detail = 0;
  bool holds = false;
  std::uint16_t object = 0;
  std::uint32_t cells = 0;
  int rank = 0;
  std::uint64_t offset = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;

  // The two halves of a kPutValueAndSignal.
  KernelRequest put_half() const {
    KernelRequest put = *this;
    put.kind = abi::Kind::kPutValue;
    put.detail %= 1U << abi::kSignalChangeShift;
    put.offset %= 1ULL << abi::kSignalIndexShift;
    return put;
  }
  KernelRequest signal_half() const {
    KernelRequest signal = *this;
    signal.kind = abi::Kind::kSignal;
    signal.detail >>= abi::kSignalChangeShift;
    signal.offset >>= abi::kSignalIndexShift;
    signal.first = second;
    return signal;
  }
};

// The proxy's end of the ring that kernels write to. Reading runs ahead of freeing, which waits for the
// requests that hold their cells.
class RequestRing {
 public:
  explicit RequestRing(const Gpu::Memory& memory);

  // False unless the next request has been written in full. It is not checked yet.
  [[gnu::always_inline]] bool peek(KernelRequest& request) const;
  // Whether a request can be carried out without leaving its cells, and names one of `size` ranks.
  [[gnu::always_inline]] bool is_valid(const KernelRequest& request, int size) const;
  // Goes on to the request after it. Unless it holds its cells, its payload has been read.
  [[gnu::always_inline]] void pass(const KernelRequest& request);
  // Whether the next request has the same head as one that was passed, as those of a warp mostly do.
  bool repeats(const KernelRequest& request) const {
    return load_acquire(requests_[next_ & mask_].head) == request.head;
  }
  // Passes up to `most` of those, if they take one cell and do not hold it, and gives their number. It calls
  // `visit(offset, first, second)` for each.
  template <class Visitor>
  std::size_t pass_repeats(const KernelRequest& request, std::size_t most, Visitor visit);
  // Tells kernels which cells are free. True if there are new ones.
  bool free_cells();

  std::byte* cells_of(const KernelRequest& request) const {
    return payload_ + (request.ticket & mask_) * abi::kCellBytes;
  }
  // Where the value of a request's answer goes. It is zeroed.
  std::byte* value_of(const KernelRequest& request) const;
  void answer(std::uint64_t ticket) const { store_release(answers_[ticket & mask_].ready, ticket + 1); }

  std::uint64_t next_ticket() const { return next_; }
  // A ticket after those of all requests written so far. Some before it may be still to be written.
  std::uint64_t end_of_written() const;

 private:
  static abi::u64 with_top_bit(abi::u64 word, abi::u64 offset, abi::u64 top_bit) {
    return (word & ~abi::kValid) | ((offset & top_bit) != 0 ? abi::kValid : 0);
  }
  static void clear(abi::Request& cell) {
    store_relaxed(cell.head, 0);
    store_relaxed(cell.offset, 0);
    store_relaxed(cell.first, 0);
    store_relaxed(cell.second, 0);
  }

  abi::Board* board_;
  abi::Request* requests_;
  abi::Answer* answers_;
  std::byte* payload_;
  std::uint64_t mask_;
  std::uint32_t most_cells_;
  std::uint64_t next_ = 0;
  std::uint64_t freed_ = 0;
  Fifo<std::uint64_t> holding_;  // tickets
};

inline bool RequestRing::peek(KernelRequest& request) const {
  abi::Request& cell = requests_[next_ & mask_];
  const abi::u64 head = load_acquire(cell.head);
  const abi::u64 offset = load_acquire(cell.offset);
  const abi::u64 first = load_acquire(cell.first);
  const abi::u64 second = load_acquire(cell.second);
  if ((head & offset & first & second & abi::kValid) == 0) {
    return false;
  }
  const auto field = [&](int shift, int next_shift) {
    return (head >> shift) & ((1ULL << (next_shift - shift)) - 1);
  };
  request.head = head;
  request.ticket = next_;
  request.kind = static_cast<abi::Kind>(field(0, abi::kDetailShift));
  request.detail = static_cast<std::uint8_t>(head >> abi::kDetailShift);
  request.holds = (head & abi::kHolds) != 0;
  request.object = static_cast<std::uint16_t>(head >> abi::kObjectShift);
  request.cells = static_cast<std::uint8_t>(head >> abi::kCellsShift);
  request.rank = static_cast<int>(field(abi::kRankShift, abi::kObjectShift));
  request.offset = offset & (abi::kFirstTopBit - 1);
  request.first = with_top_bit(first, offset, abi::kFirstTopBit);
  request.second = with_top_bit(second, offset, abi::kSecondTopBit);
  return true;
}

inline void RequestRing::pass(const KernelRequest& request) {
  clear(requests_[request.ticket & mask_]);
  if (request.holds) {
    holding_.push(request.ticket);
  }
  next_ += request.cells;
}

template <class Visitor>
std::size_t RequestRing::pass_repeats(const KernelRequest& request, std::size_t most, Visitor visit) {
  const abi::u64 head = request.head;
  abi::Request* const begin = requests_ + (next_ & mask_);
  abi::Request* const end = begin + std::min(most, mask_ + 1 - (next_ & mask_));
  abi::Request* cell = begin;
  for (; cell != end && load_acquire(cell->head) == head; ++cell) {
    const abi::u64 offset = load_acquire(cell->offset);
    const abi::u64 first = load_acquire(cell->first);
    const abi::u64 second = load_acquire(cell->second);
    if ((offset & first & second & abi::kValid) == 0) {
      break;
    }
    visit(offset & (abi::kFirstTopBit - 1), with_top_bit(first, offset, abi::kFirstTopBit),
          with_top_bit(second, offset, abi::kSecondTopBit));
    clear(*cell);
  }
  const auto count = static_cast<std::size_t>(cell - begin);
  next_ += count;
  return count;
}

// Where a message's payload starts in its cells.
constexpr std::size_t message_payload_offset(std::size_t argument_bytes) {
  return round_up(argument_bytes, 16);
}

constexpr bool is_value_size(std::size_t size_bytes) {
  return size_bytes >= 1 && size_bytes <= sizeof(std::uint64_t);
}

inline bool RequestRing::is_valid(const KernelRequest& request, int size) const {
  if (request.cells == 0 || request.cells > most_cells_ || request.rank >= size) {
    return false;
  }
  const std::uint64_t room = std::uint64_t{request.cells} * abi::kCellBytes;
  const bool is_value = is_value_size(request.detail);
  const bool fits = request.first <= room && request.second <= room - request.first;
  switch (request.kind) {
    case abi::Kind::kPutValue:
      return is_value && !request.holds;
    case abi::Kind::kPut:
      return fits && !request.holds;
    case abi::Kind::kGetValue:
      return is_value && request.holds;
    case abi::Kind::kGet:
      return fits && request.holds;
    case abi::Kind::kPutFrom:
    case abi::Kind::kGetTo:
      return request.first < abi::kFirstTopBit && (request.second != 0 || request.first == 0);
    case abi::Kind::kAtomic:
      return AtomicDetail(request.detail).is_valid();
    case abi::Kind::kSignal:
      return is_change(request.detail) && !request.holds;
    case abi::Kind::kMessage:
      return fits && message_payload_offset(request.first) + request.second <= room && !request.holds;
    case abi::Kind::kFence:
      return !request.holds;
    case abi::Kind::kQuiet:
      return request.holds;
    case abi::Kind::kPutValueAndSignal:
      return is_value_size(request.put_half().detail) && is_change(request.signal_half().detail) &&
             !request.holds;
  }
  return false;
}

}  // namespace weft::proxy
