#include "host/proxy/host_access.h"

#include "host/rma/atomics.h"

namespace weft::proxy {
namespace {

// Calls `visit` with the bytes as one atomic word, if they are one.
template <class Visitor>
bool visit_word(std::byte* address, std::size_t size_bytes, Visitor visit) {
  const auto as = [&]<class Word>(Word) {
    if (size_bytes != sizeof(Word) || reinterpret_cast<std::uintptr_t>(address) % sizeof(Word) != 0) {
      return false;
    }
    visit(std::atomic_ref(*reinterpret_cast<Word*>(address)));
    return true;
  };
  return as(std::uint64_t{}) || as(std::uint32_t{}) || as(std::uint16_t{}) || as(std::uint8_t{});
}

rma::Effect effect_of(AtomicDetail detail) {
  using Kind = rma::Update::Kind;
  const ElementType bits = detail.size_bytes() == 4 ? ElementType::kUint32 : ElementType::kUint64;
  const ElementType real = detail.size_bytes() == 4 ? ElementType::kFloat : ElementType::kDouble;
  const auto update = [](Kind kind, ElementType type, Operator op = Operator::kSum) {
    return rma::Effect{rma::Action::kGetAccumulate, {kind, {type, op}}};
  };
  switch (detail.operation) {
    case abi::Atomic::kAdd:
      return update(Kind::kReduce, detail.number >= abi::Number::kFloat ? real : bits);
    case abi::Atomic::kAnd:
      return update(Kind::kReduce, bits, Operator::kBitwiseAnd);
    case abi::Atomic::kOr:
      return update(Kind::kReduce, bits, Operator::kBitwiseOr);
    case abi::Atomic::kXor:
      return update(Kind::kReduce, bits, Operator::kBitwiseXor);
    case abi::Atomic::kSwap:
      return update(Kind::kReplace, bits);
    case abi::Atomic::kCompareAndSwap:
      return {rma::Action::kCompareAndSwap};
    default:
      return update(Kind::kNoOp, bits);
  }
}

}  // namespace

// The release is for a kernel that waits for the element.
void write_to_host(std::byte* address, Bytes data) {
  const auto store = [&]<class Word>(std::atomic_ref<Word> word) {
    word.store(read_as<Word>(data), std::memory_order_release);
  };
  if (!visit_word(address, data.size(), store)) {
    copy_bytes(address, data.data(), data.size());
  }
}

void read_from_host(std::byte* address, std::span<std::byte> result) {
  const auto load = [&]<class Word>(std::atomic_ref<Word> word) {
    const Word value = word.load(std::memory_order_acquire);
    std::memcpy(result.data(), &value, sizeof(Word));
  };
  if (!visit_word(address, result.size(), load)) {
    copy_bytes(result.data(), address, result.size());
  }
}

void update_on_host(rma::Control& control, std::byte* address, const OrderRing::Atomic& atomic,
                    std::byte* previous) {
  const AtomicDetail detail(atomic.detail);
  const std::size_t size_bytes = detail.size_bytes();
  std::array<std::byte, 2 * sizeof(std::uint64_t)> operands{};
  std::memcpy(operands.data(), &atomic.operand, sizeof(atomic.operand));
  std::memcpy(operands.data() + size_bytes, &atomic.expected, sizeof(atomic.expected));
  std::array<std::byte, sizeof(std::uint64_t)> unwanted{};
  rma::apply_atomically(control, effect_of(detail), Buffer{address, size_bytes},
                        {0, size_bytes, operands.data(), previous != nullptr ? previous : unwanted.data()});
}

}  // namespace weft::proxy
