#pragma once

#include <cstdint>

#include "host/base/function_ref.h"
#include "host/proxy/fifo.h"
#include "host/proxy/pinned.h"
#include "host/proxy/wire.h"

namespace weft::proxy {

// The proxy's end of the ring of work for its GPU.
//
// Orders are counted from 0. Each call adds one, which runs after the first `after` orders, unless the ring
// is full. Nothing that the proxy waits for keeps the ring from emptying.
class OrderRing {
 public:
  struct Atomic {
    std::uint8_t detail = 0;
    std::uint64_t operand = 0;
    std::uint64_t expected = 0;
  };
  static constexpr int kNoReader = -1;

  explicit OrderRing(Gpu& gpu);

  // These two give the number of bytes that they took from the front, which is 0 if there is no room.
  // `reader` is the rank that the result is for.
  [[gnu::always_inline]] std::size_t write(std::byte* address, Bytes data, std::uint64_t after);
  std::size_t read(std::byte* address, std::size_t size_bytes, int reader, std::uint64_t after);
  bool update(std::byte* address, const Atomic& atomic, int reader, std::uint64_t after);
  bool signal(abi::u64* address, abi::Change change, std::uint64_t value, std::uint64_t after);

  // The room for a run of orders that have no payload and no result, and need no barrier. Its front is then
  // filled.
  std::span<abi::Order> room() const {
    return {orders_ + (added_ & mask_), mask_ + 1 - std::max(added_ - retired_, added_ & mask_)};
  }
  void add_filled(std::size_t count) { added_ += count; }

  // Hands the new orders to the GPU.
  void publish();
  // Frees the orders that have taken effect, and delivers their results. True if there were any.
  bool retire(FunctionRef<void(int reader, Bytes result)> deliver);

  std::uint64_t added() const { return added_; }
  std::uint64_t retired() const { return retired_; }
  // It may be ahead of retired().
  std::uint64_t executed() const {
    return std::min<std::uint64_t>(load_acquire(board_->executed), published_);
  }

 private:
  // An order that has a payload or a result.
  struct Loan {
    std::uint64_t order = 0;
    std::uint64_t payload_end = 0;
    int reader = kNoReader;
    Bytes result;
  };

  bool is_full() const { return added_ - retired_ > mask_; }
  [[gnu::always_inline]] abi::Order& add(abi::Order::Kind kind, void* address, std::uint64_t after);
  std::size_t write_payload(std::byte* address, Bytes data, std::uint64_t after);
  // Empty if there is no room.
  std::span<std::byte> lend_payload(const std::byte* address, std::size_t size_bytes);

  Gpu& gpu_;
  abi::Board* board_;
  abi::Order* orders_;
  std::uint64_t mask_;
  std::span<std::byte> payload_;
  std::uint64_t added_ = 0;
  std::uint64_t published_ = 0;
  std::uint64_t retired_ = 0;
  std::uint64_t barrier_ = 0;      // new orders run after this many
  std::uint64_t payload_end_ = 0;  // these two count bytes, and do not wrap
  std::uint64_t payload_freed_ = 0;
  Fifo<Loan> loans_;
};

inline abi::Order& OrderRing::add(abi::Order::Kind kind, void* address, std::uint64_t after) {
  abi::Order& order = orders_[added_ & mask_];
  order = {.kind = kind, .address = static_cast<abi::u8*>(address)};
  if (after > barrier_) [[unlikely]] {
    order.flags = abi::Order::kAfterAll;
    barrier_ = added_;
  }
  ++added_;
  return order;
}

inline std::size_t OrderRing::write(std::byte* address, Bytes data, std::uint64_t after) {
  if (is_full()) [[unlikely]] {
    return 0;
  }
  if (data.size() > sizeof(abi::u64)) {
    return write_payload(address, data, after);
  }
  abi::Order& order = add(abi::Order::Kind::kStore, address, after);
  order.detail = static_cast<abi::u8>(data.size());
  order.size_bytes = order.detail;
  if (data.size() == sizeof(abi::u64)) [[likely]] {
    order.value = read_as<abi::u64>(data);
  } else {
    copy_bytes(reinterpret_cast<std::byte*>(&order.value), data.data(), data.size());
  }
  return data.size();
}

}  // namespace weft::proxy
