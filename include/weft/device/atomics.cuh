// A window's atomics, and the wait for one of its elements.

#pragma once

#include "weft/device/access.cuh"

namespace weft::device {
namespace detail {

template <Atomic kAtomic, bool kFetches, class T>
__device__ __forceinline__ Reply apply(const abi::WindowHandle& window, Rank target, Size offset, T operand,
                                       T expected = {}) {
  constexpr bool kIsBitwise = kAtomic == Atomic::kAnd || kAtomic == Atomic::kOr || kAtomic == Atomic::kXor;
  static_assert(sizeof(T) == 4 || sizeof(T) == 8, "atomics are on elements of 4 or 8 bytes");
  static_assert(!kIsBitwise || kIsInteger<T>, "bitwise atomics are on integers");
  static_assert(kAtomic != Atomic::kAdd || kIsInteger<T> || kIsFloating<T>,
                "an atomic add is on an integer, a float or a double");
  constexpr Number kAsBits = sizeof(T) == 4 ? Number::kBits32 : Number::kBits64;
  constexpr Number kAsFloating = sizeof(T) == 4 ? Number::kFloat : Number::kDouble;
  constexpr Number kNumber = kAtomic == Atomic::kAdd && kIsFloating<T> ? kAsFloating : kAsBits;

  Place place;
  if (!find_place<T, true>(window, Call::kAtomic, target, offset, 1, {}, place)) {
    return {false, 0};
  }
  if (!place.is_mapped() || !place.region.has_atomics) {
    constexpr u32 kDetail = static_cast<u32>(kAtomic) | static_cast<u32>(kNumber) << 4;
    return request(place.endpoint, place.head() | operation(Kind::kAtomic, kDetail, kFetches),
                   place.offset_bytes, to_bits(operand), to_bits(expected));
  }
  if constexpr (kFetches) {
    return {true, fetch_and_update(place.address(), kAtomic, kNumber, to_bits(operand), to_bits(expected))};
  } else {
    update(place.address(), kAtomic, kNumber, to_bits(operand));
    return {true, 0};
  }
}

template <Atomic kAtomic, class T>
__device__ __forceinline__ T fetch(const abi::WindowHandle& window, Rank target, Size offset, T operand,
                                   T expected = {}) {
  return from_bits<T>(apply<kAtomic, true>(window, target, offset, operand, expected).value);
}

// A comparison of an integer of any type, which it widens to 64 bits.
struct ElementCondition {
  __device__ __forceinline__ bool is_met_by(u64 bits) {
    const u32 unused_bits = 64 - 8 * size_bytes;
    const u64 top = bits << unused_bits;
    actual = is_signed ? static_cast<long long>(top) >> unused_bits : top >> unused_bits;
    const u64 bias = is_signed ? 1ULL << 63 : 0;
    return satisfies(actual ^ bias, compare, expected ^ bias);
  }

  __device__ __forceinline__ Failure failure(Cause cause, u32 window, u64 offset_bytes) const {
    return {
        cause,    Call::kWaitForElement, -1, window, offset_bytes, size_bytes, 0, compare, expected, actual,
        is_signed};
  }

  u32 size_bytes;
  bool is_signed;
  Compare compare;
  u64 expected;
  u64 actual = 0;
};

__device__ __noinline__ inline bool wait_for_element(Endpoint* endpoint, const u8* address, u32 window,
                                                     u64 offset_bytes, ElementCondition condition) {
  return wait(
      endpoint, [&] { return condition.is_met_by(load_value_acquire(address, condition.size_bytes)); },
      [&] { return condition.failure({}, window, offset_bytes); });
}

// For host memory that the GPU could not map. Each get is a wait, which sees failures and executes orders.
__device__ __noinline__ inline bool ask_for_element(Endpoint* endpoint, u64 head, u32 window,
                                                    u64 offset_bytes, ElementCondition condition) {
  const u64 start_ns = now_ns();
  Desertion desertion;
  while (true) {
    const bool is_deserted = desertion.look(endpoint) && desertion.ends(Call::kWaitForElement);
    const Reply reply =
        request(endpoint, head | operation(Kind::kGetValue, condition.size_bytes, true), offset_bytes, 0, 0);
    if (!reply.is_ok || condition.is_met_by(reply.value)) {
      return reply.is_ok;
    }
    if (is_deserted || is_past_time_limit(endpoint, now_ns() - start_ns)) {
      fail(endpoint,
           condition.failure(is_deserted ? Cause::kDeserted : Cause::kTimeLimit, window, offset_bytes));
      return false;
    }
  }
}

}  // namespace detail

template <class T>
__device__ __forceinline__ bool Window<T>::add(Rank target, Size offset, T operand) const {
  return detail::apply<abi::Atomic::kAdd, false>(handle_, target, offset, operand).is_ok;
}

template <class T>
__device__ __forceinline__ bool Window<T>::bitwise_and(Rank target, Size offset, T operand) const {
  return detail::apply<abi::Atomic::kAnd, false>(handle_, target, offset, operand).is_ok;
}

template <class T>
__device__ __forceinline__ bool Window<T>::bitwise_or(Rank target, Size offset, T operand) const {
  return detail::apply<abi::Atomic::kOr, false>(handle_, target, offset, operand).is_ok;
}

template <class T>
__device__ __forceinline__ bool Window<T>::bitwise_xor(Rank target, Size offset, T operand) const {
  return detail::apply<abi::Atomic::kXor, false>(handle_, target, offset, operand).is_ok;
}

template <class T>
__device__ __forceinline__ T Window<T>::fetch(Rank target, Size offset) const {
  return detail::fetch<abi::Atomic::kLoad>(handle_, target, offset, T{});
}

template <class T>
__device__ __forceinline__ T Window<T>::fetch_add(Rank target, Size offset, T operand) const {
  return detail::fetch<abi::Atomic::kAdd>(handle_, target, offset, operand);
}

template <class T>
__device__ __forceinline__ T Window<T>::fetch_and(Rank target, Size offset, T operand) const {
  return detail::fetch<abi::Atomic::kAnd>(handle_, target, offset, operand);
}

template <class T>
__device__ __forceinline__ T Window<T>::fetch_or(Rank target, Size offset, T operand) const {
  return detail::fetch<abi::Atomic::kOr>(handle_, target, offset, operand);
}

template <class T>
__device__ __forceinline__ T Window<T>::fetch_xor(Rank target, Size offset, T operand) const {
  return detail::fetch<abi::Atomic::kXor>(handle_, target, offset, operand);
}

template <class T>
__device__ __forceinline__ T Window<T>::swap(Rank target, Size offset, T desired) const {
  return detail::fetch<abi::Atomic::kSwap>(handle_, target, offset, desired);
}

template <class T>
__device__ __forceinline__ T Window<T>::compare_and_swap(Rank target, Size offset, T expected,
                                                         T desired) const {
  return detail::fetch<abi::Atomic::kCompareAndSwap>(handle_, target, offset, desired, expected);
}

template <class T>
__device__ __forceinline__ bool Window<T>::wait_until(Size offset, Compare compare, T value) const {
  static_assert(detail::kIsInteger<T>, "only an integer can be waited for");
  detail::Place place;
  if (!detail::find_place<T, true>(handle_, detail::Call::kWaitForElement, Rank{handle_.team.rank}, offset, 1,
                                   {}, place)) {
    return false;
  }
  constexpr bool kIsSigned = static_cast<T>(-1) < static_cast<T>(1);
  const detail::ElementCondition condition{sizeof(T), kIsSigned, compare, static_cast<abi::u64>(value)};
  if (!place.is_mapped()) {
    return detail::ask_for_element(place.endpoint, place.head(), place.window, place.offset_bytes, condition);
  }
  return detail::wait_for_element(place.endpoint, place.address(), place.window, place.offset_bytes,
                                  condition);
}

}  // namespace weft::device
