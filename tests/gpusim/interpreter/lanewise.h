#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "tests/gpusim/interpreter/warp.h"

namespace weft::gpusim {

using Bits = std::uint64_t;

template <class T>
T from_bits(Bits bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else if constexpr (std::is_same_v<T, bool>) {
    return (bits & 1) != 0;
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Bits to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    constexpr std::uint32_t kCanonicalNan = 0x7fffffff;  // the only NaN that f32 arithmetic gives on a GPU
    return std::isnan(value) ? kCanonicalNan : std::bit_cast<std::uint32_t>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<Bits>(value);
  } else {
    return static_cast<Bits>(value);
  }
}

template <auto kOperation, class Signature = decltype(kOperation)>
struct Lanewise;

template <auto kOperation, class Result, class... Inputs>
struct Lanewise<kOperation, Result (*)(Inputs...)> {
  static void run(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    run_on_rows(warp, instruction, lanes, std::index_sequence_for<Inputs...>());
  }

  template <std::size_t... kIndex>
  static void run_on_rows(Warp& warp, const Instruction& instruction, LaneMask lanes,
                          std::index_sequence<kIndex...>) {
    Row& result = warp.result(instruction.results[0]);
    const std::array inputs = {warp.input(instruction.inputs[kIndex]).data()...};
    const auto compute = [&](int lane) {
      result[lane] = to_bits(kOperation(from_bits<Inputs>(inputs[kIndex][lane])...));
    };
    if (lanes != kAllLanes) {
      for_each_lane(lanes, compute);
      return;
    }
    for (int lane = 0; lane < kWarpSize; ++lane) {
      compute(lane);
    }
  }
};

// The handler that applies a plain function to each lane. Its signature says how to read the registers.
template <auto kOperation>
inline constexpr Handler kLanewise = Lanewise<kOperation>::run;

// Operations that the decoders share.
namespace operation {

inline Bits copy(Bits value) {
  return value;
}

inline Bits add(Bits left, Bits right) {
  return left + right;
}

inline Bits bit_and(Bits left, Bits right) {
  return left & right;
}

inline Bits bit_or(Bits left, Bits right) {
  return left | right;
}

inline Bits bit_xor(Bits left, Bits right) {
  return left ^ right;
}

inline Bits drop_low_bits(Bits value, Bits count) {
  return value >> count;
}

inline Bits concatenate(Bits low, Bits high, Bits low_bits) {
  return (low & ((Bits{1} << low_bits) - 1)) | high << low_bits;
}

inline Bits select(Bits if_true, Bits if_false, bool condition) {
  return condition ? if_true : if_false;
}

}  // namespace operation
}  // namespace weft::gpusim
