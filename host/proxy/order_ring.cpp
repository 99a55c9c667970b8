#include "host/proxy/order_ring.h"

namespace weft::proxy {
namespace {

constexpr std::size_t kVectorBytes = 16;

bool is_one_word(const std::byte* address, std::size_t size_bytes) {
  return (size_bytes == 4 || size_bytes == 8) && reinterpret_cast<std::uintptr_t>(address) % size_bytes == 0;
}

}  // namespace

OrderRing::OrderRing(Gpu& gpu)
    : gpu_(gpu),
      board_(gpu.memory().board),
      orders_(gpu.memory().orders.data()),
      mask_(gpu.memory().orders.size() - 1),
      payload_(gpu.memory().order_payload) {}

std::span<std::byte> OrderRing::lend_payload(const std::byte* address, std::size_t size_bytes) {
  // Half of the payload is free in one piece wherever an empty ring stands.
  const std::size_t most_bytes = std::min<std::size_t>(
      abi::kMostCells * abi::kCellBytes, (payload_.size() / 2 / kVectorBytes - 2) * kVectorBytes);
  const std::size_t lent_bytes = std::min(size_bytes, most_bytes);
  const std::size_t skew = reinterpret_cast<std::uintptr_t>(address) % kVectorBytes;
  std::uint64_t start = payload_end_;
  if (start % payload_.size() + skew + lent_bytes > payload_.size()) {
    start = round_up(start, payload_.size());
  }
  const std::uint64_t end = round_up(start + skew + lent_bytes, kVectorBytes);
  if (end - payload_freed_ > payload_.size()) {
    return {};
  }
  payload_end_ = end;
  return payload_.subspan(start % payload_.size() + skew, lent_bytes);
}

std::size_t OrderRing::write_payload(std::byte* address, Bytes data, std::uint64_t after) {
  const std::span<std::byte> place = lend_payload(address, data.size());
  if (place.empty()) {
    return 0;
  }
  std::memcpy(place.data(), data.data(), place.size());
  loans_.push({added_, payload_end_});
  abi::Order& order = add(abi::Order::Kind::kWrite, address, after);
  order.size_bytes = static_cast<abi::u32>(place.size());
  order.value = static_cast<abi::u64>(place.data() - payload_.data());
  return place.size();
}

std::size_t OrderRing::read(std::byte* address, std::size_t size_bytes, int reader, std::uint64_t after) {
  if (is_one_word(address, size_bytes)) {
    const abi::Number number = size_bytes == 4 ? abi::Number::kBits32 : abi::Number::kBits64;
    return update(address, {AtomicDetail::of(abi::Atomic::kLoad, number)}, reader, after) ? size_bytes : 0;
  }
  const std::span<std::byte> place = is_full() ? std::span<std::byte>() : lend_payload(address, size_bytes);
  if (place.empty()) {
    return 0;
  }
  loans_.push({added_, payload_end_, reader, place});
  abi::Order& order = add(abi::Order::Kind::kRead, address, after);
  order.size_bytes = static_cast<abi::u32>(place.size());
  order.value = static_cast<abi::u64>(place.data() - payload_.data());
  return place.size();
}

// The executor itself keeps the atomics on one address in order.
bool OrderRing::update(std::byte* address, const Atomic& atomic, int reader, std::uint64_t after) {
  if (is_full()) {
    return false;
  }
  abi::Order& order = add(abi::Order::Kind::kAtomic, address, after);
  order.detail = atomic.detail;
  order.size_bytes = AtomicDetail(atomic.detail).size_bytes();
  order.value = atomic.operand;
  order.expected = atomic.expected;
  if (reader != kNoReader) {
    order.flags |= abi::Order::kFetches;
    loans_.push({added_ - 1, payload_end_, reader, bytes_of(order.value).first(order.size_bytes)});
  }
  return true;
}

bool OrderRing::signal(abi::u64* address, abi::Change change, std::uint64_t value, std::uint64_t after) {
  if (is_full()) {
    return false;
  }
  abi::Order& order = add(abi::Order::Kind::kSignal, address, after);
  order.detail = static_cast<abi::u8>(change);
  order.size_bytes = sizeof(abi::u64);
  order.value = value;
  return true;
}

void OrderRing::publish() {
  if (published_ != added_) {
    published_ = added_;
    store_release(board_->published, published_);
    gpu_.execute_soon();
  }
}

bool OrderRing::retire(FunctionRef<void(int reader, Bytes result)> deliver) {
  const std::uint64_t count = retired_ == published_ ? retired_ : executed();
  if (count <= retired_) {
    return false;
  }
  for (; !loans_.empty() && loans_.front().order < count; loans_.pop()) {
    const Loan& loan = loans_.front();
    if (loan.reader != kNoReader) {
      deliver(loan.reader, loan.result);
    }
    payload_freed_ = loan.payload_end;
  }
  retired_ = count;
  barrier_ = std::max(barrier_, count);
  return true;
}

}  // namespace weft::proxy
