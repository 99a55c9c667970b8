// From a handler's parameter types to bytes and back.

#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <tuple>
#include <typeinfo>

#include "weft/payload.h"

namespace weft::am {
class Service;
}

namespace weft::detail {

constexpr std::size_t kMaxArgumentBytes = 128;

// What a registered handler knows of its place.
struct Site {
  am::Service* service = nullptr;
  std::size_t argument_bytes = 0;
  std::shared_ptr<Door> door;
};

// A message that has come.
struct Received {
  const Site& site;
  std::uint64_t serial;
  const std::byte* arguments;
  const std::byte* payload;
  std::size_t payload_bytes;
};

// A message that is to go.
struct Parts {
  std::span<const std::byte> arguments;
  const Cargo* cargo = nullptr;
  const Layout* layout = nullptr;
  WhenDone* done = nullptr;
};

constexpr unsigned bit_of(MessageKind kind) {
  return 1U << static_cast<unsigned>(kind);
}

// The kinds of message that a parameter stands for; none if it is an argument.
template <class T>
inline constexpr unsigned kKindsOf = 0;
template <>
inline constexpr unsigned kKindsOf<Medium> = bit_of(MessageKind::kMedium);
template <>
inline constexpr unsigned kKindsOf<Long> = bit_of(MessageKind::kLong);
template <>
inline constexpr unsigned kKindsOf<Payload> = kKindsOf<Medium> | kKindsOf<Long>;
template <>
inline constexpr unsigned kKindsOf<Incoming> = bit_of(MessageKind::kRendezvous);

template <class T>
inline constexpr bool kIsTyped = kKindsOf<T> == 0 && !std::is_same_v<T, Integers>;
template <class T>
inline constexpr std::size_t kPackedBytes = kIsTyped<T> ? sizeof(T) : 0;

// What a sender gives for a parameter.
template <class T>
using Sent = std::conditional_t<std::is_same_v<T, Incoming>, Rendezvous, const T&>;

struct Access {
  static Event* event(const WhenDone& done) { return done.event_; }
  static std::function<void(const Error*)>& callback(WhenDone& done) { return done.callback_; }

  // Adds a parameter to `parts`, whose arguments lie in `storage`.
  template <class T>
  static void write(Parts& parts, std::byte* storage, T& value) {
    using Type = std::remove_const_t<T>;
    if constexpr (std::is_same_v<Type, Rendezvous>) {
      parts.cargo = &value.cargo_;
      parts.layout = value.layout_ ? &*value.layout_ : nullptr;
      parts.done = &value.done_;
    } else if constexpr (std::is_same_v<Type, Integers>) {
      parts.arguments = std::as_bytes(std::span(value.begin(), value.size()));
    } else if constexpr (kIsTyped<Type>) {
      std::memcpy(storage + parts.arguments.size(), std::addressof(value), sizeof(T));
      parts.arguments = {storage, parts.arguments.size() + sizeof(T)};
    } else {
      parts.cargo = &value.cargo_;
    }
  }

  template <class T>
  static T read(const Received& message, std::size_t offset) {
    if constexpr (std::is_same_v<T, Incoming>) {
      return Incoming(message.site.door, message.serial, message.payload_bytes);
    } else if constexpr (std::is_same_v<T, Integers>) {
      Integers integers;
      integers.size_ = message.site.argument_bytes / sizeof(std::int64_t);
      if (integers.size_ != 0) {
        std::memcpy(integers.values_.data(), message.arguments, message.site.argument_bytes);
      }
      return integers;
    } else if constexpr (std::is_same_v<T, Long>) {
      return Long(std::span(message.payload, message.payload_bytes));
    } else if constexpr (kIsTyped<T>) {
      std::array<std::byte, sizeof(T)> bytes;
      std::memcpy(bytes.data(), message.arguments + offset, sizeof(T));
      return std::bit_cast<T>(bytes);
    } else {
      return Medium({message.payload, message.payload_bytes});
    }
  }

  template <class T, class... Arguments>
  static T make(Arguments&&... arguments) {
    return T(std::forward<Arguments>(arguments)...);
  }
};

// Numbers are told apart by their form and size, so that `long` and `long long` agree.
struct ParameterType {
  enum class Form { kPayload, kIntegers, kSigned, kUnsigned, kFloating, kOther };

  Form form = Form::kOther;
  std::size_t size_bytes = 0;
  const std::type_info* other = nullptr;
};

template <class T>
constexpr ParameterType type_of() {
  using Form = ParameterType::Form;
  if constexpr (!kIsTyped<T>) {
    return {kKindsOf<T> != 0 ? Form::kPayload : Form::kIntegers};
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool> && !std::is_same_v<T, char>) {
    return {std::is_signed_v<T> ? Form::kSigned : Form::kUnsigned, sizeof(T)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return {Form::kFloating, sizeof(T)};
  } else {
    return {Form::kOther, sizeof(T), &typeid(T)};
  }
}

// All that a handler's type declares.
struct Shape {
  bool is_reply = false;
  unsigned kinds = 0;  // none for a short message
  std::span<const ParameterType> parameters;
};

template <class... Parameters>
class Signature {
 public:
  static constexpr unsigned kKinds = (kKindsOf<Parameters> | ... | 0);
  static constexpr std::size_t kArgumentBytes = (kPackedBytes<Parameters> + ... + 0);

  static Shape shape(bool is_reply) { return {is_reply, kKinds, kTypes}; }

  // Calls `send` with the message's Parts.
  template <class Send, class... Values>
  static auto pack(Send send, Values&... values) {
    [[maybe_unused]] std::array<std::byte, kArgumentBytes> storage;
    Parts parts;
    (Access::write(parts, storage.data(), values), ...);
    return send(parts);
  }

  template <class Function, class TokenType>
  static void call(Function& function, TokenType token, [[maybe_unused]] const Received& message) {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      function(std::move(token), Access::read<Parameters>(message, kOffsetOf<kIndex>)...);
    }
    (std::index_sequence_for<Parameters...>());
  }

 private:
  static constexpr std::array<ParameterType, sizeof...(Parameters)> kTypes{type_of<Parameters>()...};
  template <std::size_t kIndex>
  static constexpr std::size_t kOffsetOf = [] {
    std::size_t offset = 0;
    for (std::size_t earlier = 0; earlier != kIndex; ++earlier) {
      offset += kTypes[earlier].size_bytes;
    }
    return offset;
  }();

  static constexpr int kPayloadCount = ((kKindsOf<Parameters> != 0) + ... + 0);
  static constexpr int kIntegersCount = (std::is_same_v<Parameters, Integers> + ... + 0);
  static_assert(kPayloadCount == (kKindsOf<std::tuple_element_t<0, std::tuple<Parameters..., int>>> != 0),
                "a handler takes one payload at most, right after its token");
  static_assert(((!kIsTyped<Parameters> || Plain<Parameters>)&&...), "arguments must be trivially copyable");
  static_assert(kArgumentBytes <= kMaxArgumentBytes, "the arguments take over 128 bytes; use a payload");
  static_assert(kIntegersCount == 0 || (kIntegersCount == 1 && kArgumentBytes == 0),
                "weft::Integers must be a handler's only argument");
};

}  // namespace weft::detail
