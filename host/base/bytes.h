#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace weft {

using Bytes = std::span<const std::byte>;

constexpr std::size_t kCacheLineBytes = 64;
constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

template <class T>
requires std::is_trivially_copyable_v<T> Bytes bytes_of(const T& value) {
  return {reinterpret_cast<const std::byte*>(&value), sizeof(T)};
}

// Reads a value from the front of `bytes`, which need no alignment.
template <class T>
requires std::is_trivially_copyable_v<T> T read_as(Bytes bytes) {
  assert(bytes.size() >= sizeof(T));
  T value;
  std::memcpy(&value, bytes.data(), sizeof(T));
  return value;
}

inline Bytes bytes_of_text(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr std::size_t kMostInlineCopyBytes = 32;

// memcpy that allows null pointers with a size of zero, and makes no call for up to that many bytes.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from, std::size_t size) {
  const auto copy_both_ends = [=]<std::size_t kWidth>() __attribute__((always_inline)) {
    std::memcpy(to, from, kWidth);
    std::memcpy(to + size - kWidth, from + size - kWidth, kWidth);
  };
  if (size >= 8 && size <= 16) [[likely]] {
    copy_both_ends.operator()<8>();
  } else if (size > kMostInlineCopyBytes) {
    std::memcpy(to, from, size);
  } else if (size > 16) {
    copy_both_ends.operator()<16>();
  } else if (size >= 4) {
    copy_both_ends.operator()<4>();
  } else if (size >= 2) {
    copy_both_ends.operator()<2>();
  } else if (size == 1) {
    *to = *from;
  }
}

// The same for up to some hundred bytes, and with no call for any.
[[gnu::always_inline]] inline void copy_short(std::byte* to, const std::byte* from, std::size_t size) {
  if (size <= kMostInlineCopyBytes) [[likely]] {
    copy_bytes(to, from, size);
    return;
  }
  const std::size_t last = size - kMostInlineCopyBytes;
  for (std::size_t offset = 0; offset < last; offset += kMostInlineCopyBytes) {
    asm("" : "+r"(offset));  // or the compiler makes a call of the loop
    std::memcpy(to + offset, from + offset, kMostInlineCopyBytes);
  }
  std::memcpy(to + last, from + last, kMostInlineCopyBytes);
}

constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace weft
