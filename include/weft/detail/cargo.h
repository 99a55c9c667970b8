// A payload without its type, and what the payloads' constructors need.

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace weft {

class Event;
class UntypedWindow;

enum class MessageKind { kShort, kMedium, kLong, kRendezvous };

namespace detail {

struct Access;
struct Door;

template <class T>
concept Plain = std::is_trivially_copyable_v<T>;

struct Cargo {
  MessageKind kind = MessageKind::kShort;
  std::span<const std::byte> bytes;
  Event* freed = nullptr;
  const UntypedWindow* window = nullptr;
  std::size_t offset_bytes = 0;
};

template <class Range>
using ElementOf = typename decltype(std::span(std::declval<Range&>()))::element_type;

template <class Range, class Void>
concept RangeFor =
    Plain<ElementOf<Range>> && std::is_convertible_v<std::add_pointer_t<ElementOf<Range>>, Void*>;

template <class Byte, class Void>
struct BytesOf {
  BytesOf(Void* data, std::size_t size_bytes) : bytes(static_cast<Byte*>(data), size_bytes) {}
  template <RangeFor<Void> Range>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): the check does not see the constraint
  BytesOf(Range&& range) : BytesOf(std::span(range).data(), std::span(range).size_bytes()) {}

  std::span<Byte> bytes;
};

void check_elements(std::span<const std::byte> bytes, std::size_t element_bytes, std::size_t alignment);

// Lets a std::function hold a callable that can only be moved.
template <class Function>
auto copyable(Function function) {
  if constexpr (std::is_copy_constructible_v<Function>) {
    return function;
  } else {
    return [shared = std::make_shared<Function>(std::move(function))](auto... arguments) {
      (*shared)(arguments...);
    };
  }
}

}  // namespace detail
}  // namespace weft
