// The arguments of a window's operations.

#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "weft/event.h"
#include "weft/layout.h"
#include "weft/rank.h"

namespace weft {

// Where an operation acts: from `offset` elements into a rank's region, and as far as the origin's data goes.
// A layout's offsets count from there, and it repeats as often as the data needs.
struct Target {
  Target(Rank at, std::size_t first) : rank(at), offset(first) {}
  Target(Rank at, std::size_t first, const Layout& shape) : rank(at), offset(first), layout(&shape) {}

  Rank rank;
  std::size_t offset;
  const Layout* layout = nullptr;
};

namespace detail {

struct LocalBytes {
  std::span<const std::byte> memory;
  const Layout* layout = nullptr;
};

}  // namespace detail

// The origin's side of an operation: a contiguous range, or what one copy of a layout picks from it.
template <class T>
class Local {
 public:
  template <std::convertible_to<std::span<T>> Range>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the check does not see the constraint
  Local(Range&& range) : bytes_{std::as_bytes(std::span<T>(range))} {}
  template <std::convertible_to<std::span<T>> Range>
  Local(Range&& range, const Layout& layout) : bytes_{std::as_bytes(std::span<T>(range)), &layout} {}

  const detail::LocalBytes& bytes() const { return bytes_; }

 private:
  detail::LocalBytes bytes_;
};

// One of a window's 64-bit signals. Every rank has its own, which starts at 0.
struct Signal {
  struct Change {
    enum class Kind : std::uint8_t { kNone, kSet, kAdd };

    Kind kind = Kind::kNone;
    std::uint32_t index = 0;
    std::uint64_t value = 0;
  };

  Change set(std::uint64_t value) const { return {Change::Kind::kSet, index, value}; }
  Change add(std::uint64_t value) const { return {Change::Kind::kAdd, index, value}; }
  // For counting puts: the signal tells how many have landed.
  Change count() const { return add(1); }

  std::uint32_t index = 0;
};

struct PutOptions {
  Event* event = nullptr;
  Signal::Change signal{};  // made at the target once this put's data is there
};

// What an atomic operation does to an element. Integer sums and products wrap.
enum class Op : std::uint8_t {
  kSum,
  kProduct,
  kMin,
  kMax,
  kLogicalAnd,
  kLogicalOr,
  kLogicalXor,
  kBitwiseAnd,
  kBitwiseOr,
  kBitwiseXor,
  kMinLocation,  // of a Located; among equal values the lower index wins
  kMaxLocation,
  kReplace,
  kNoOp,
};

template <class T>
struct Located {
  T value;
  int index;
};

enum class LockMode : std::uint8_t { kShared, kExclusive };

namespace detail {

// An element's type, with the C++ erased.
struct Number {
  enum class Kind : std::uint8_t { kNone, kSigned, kUnsigned, kFloating, kComplex, kBool };

  Kind kind = Kind::kNone;
  std::size_t size_bytes = 0;  // without the index
  bool has_index = false;

  bool operator==(const Number&) const = default;
};

template <class T>
concept ComplexNumber = std::floating_point<typename T::value_type> && requires(T number) {
  number.imag();
};

template <class T>
constexpr Number::Kind kind_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return Number::Kind::kBool;
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return std::is_signed_v<T> ? Number::Kind::kSigned : Number::Kind::kUnsigned;
  } else if constexpr (std::is_floating_point_v<T>) {
    return Number::Kind::kFloating;
  } else {
    return ComplexNumber<T> ? Number::Kind::kComplex : Number::Kind::kNone;
  }
}

template <class T>
inline constexpr Number kNumber{kind_of<T>(), sizeof(T)};
template <class T>
requires(std::is_signed_v<T> && sizeof(T) > 1) inline constexpr Number kNumber<Located<T>>{kind_of<T>(),
                                                                                           sizeof(T), true};

}  // namespace detail

// What accumulates take: integers, bool, floating and complex numbers, and a Located signed or floating
// value.
template <class T>
concept Accumulable = detail::kNumber<T>
.kind != detail::Number::Kind::kNone;

// What compare-and-swap takes: a type of 1, 2, 4, 8, 16 or 32 bytes that has no padding.
template <class T>
concept Swappable = sizeof(T) <= 32 && (sizeof(T) & (sizeof(T) - 1)) == 0 &&
                    (std::has_unique_object_representations_v<T> || std::same_as<T, float> ||
                     std::same_as<T, double>);

}  // namespace weft
