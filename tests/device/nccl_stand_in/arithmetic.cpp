#include "tests/device/nccl_stand_in/arithmetic.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace weft::stand_in {
namespace {

enum Operator { kSum, kProduct, kMax, kMin, kAverage };

template <class T>
const T kZero{};

template <class Visit>
auto with_type(int type, Visit visit) {
  switch (type) {
    case 0:
      return visit(kZero<std::int8_t>);
    case 1:
      return visit(kZero<std::uint8_t>);
    case 2:
      return visit(kZero<std::int32_t>);
    case 3:
      return visit(kZero<std::uint32_t>);
    case 4:
      return visit(kZero<std::int64_t>);
    case 5:
      return visit(kZero<std::uint64_t>);
    case 6:
      return visit(kZero<__half>);
    case 7:
      return visit(kZero<float>);
    case 8:
      return visit(kZero<double>);
    case 9:
      return visit(kZero<__nv_bfloat16>);
    case 10:
      return visit(kZero<__nv_fp8_e4m3>);
    default:
      return visit(kZero<__nv_fp8_e5m2>);
  }
}

template <class T>
T combine(T left, T right, int op) {
  using Ordered = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, Ordered>;  // integers wrap
  if (op == kMax || op == kMin) {
    return (static_cast<Ordered>(left) < static_cast<Ordered>(right)) == (op == kMax) ? right : left;
  }
  const auto one = static_cast<Wide>(left);     // NOLINT(bugprone-signed-char-misuse): it is a number
  const auto other = static_cast<Wide>(right);  // NOLINT(bugprone-signed-char-misuse): it is a number
  return static_cast<T>(op == kProduct ? one * other : one + other);
}

template <class T>
T fold_element(std::span<const Message> operands, std::size_t offset, int op) {
  T result{};
  for (const Message& operand : operands) {
    T value{};
    std::memcpy(static_cast<void*>(&value), &operand.bytes[offset], sizeof(T));
    if (op == kAverage && !std::is_integral_v<T>) {
      value = combine(value, static_cast<T>(1.0 / static_cast<double>(operands.size())), kProduct);
    }
    result = &operand == operands.data() ? value : combine(result, value, op);
  }
  if constexpr (std::is_integral_v<T>) {
    return op == kAverage ? static_cast<T>(result / static_cast<T>(operands.size())) : result;
  }
  return result;
}

}  // namespace

std::size_t size_of(int type) {
  return with_type(type, [](auto element) { return sizeof(element); });
}

Bytes fold(std::span<const Message> operands, int type, int op) {
  return with_type(type, [&]<class T>(T /*element*/) {
    Bytes results(operands.front().bytes.size());
    for (std::size_t offset = 0; offset < results.size(); offset += sizeof(T)) {
      const T result = fold_element<T>(operands, offset, op);
      std::memcpy(&results[offset], &result, sizeof(T));
    }
    return results;
  });
}

}  // namespace weft::stand_in
