// Negotiated payloads: prepare with a range of sizes, fill the buffer, commit.

#pragma once

#include <utility>

#include "weft/detail/signature.h"

namespace weft {

// What a prepare asks for.
struct Room {
  std::size_t least_bytes = 0;
  std::size_t most_bytes = 0;
  // A buffer of `most_bytes` to use in place of the library's. It is free when commit() returns, or else when
  // `freed` completes.
  void* own = nullptr;
  Event* freed = nullptr;
};

namespace detail {

// A prepared message without its types.
class Preparation {
 public:
  Preparation() = default;
  Preparation(std::shared_ptr<Door> door, std::uint64_t serial, std::span<std::byte> buffer,
              std::size_t argument_bytes, Event* freed)
      : door_(std::move(door)),
        serial_(serial),
        buffer_(buffer),
        argument_bytes_(argument_bytes),
        freed_(freed) {}
  Preparation(Preparation&&) noexcept = default;
  Preparation& operator=(Preparation&& other) noexcept;
  ~Preparation();

  bool is_open() const { return door_ != nullptr; }
  std::span<std::byte> buffer() const { return is_open() ? buffer_ : std::span<std::byte>(); }
  void commit(std::size_t size_bytes, const Landing* landing, std::span<const std::byte> arguments);

 private:
  std::shared_ptr<Door> door_;  // null once it is committed or moved from
  std::uint64_t serial_ = 0;
  std::span<std::byte> buffer_;
  std::size_t argument_bytes_ = 0;
  Event* freed_ = nullptr;
};

}  // namespace detail

// A medium or long message whose payload is still to be written. Until it is committed its thread may neither
// send nor wait, and other messages to the same peer may be held up. Destroying it drops it, with nothing
// sent. One that a handler or deferred work has prepared is dropped when that returns.
template <class PayloadType, class... Arguments>
class Prepared {
 public:
  Prepared() = default;

  // False if try_prepare() found resources short, and after the commit.
  explicit operator bool() const { return preparation_.is_open(); }
  // At least `least_bytes` and at most `most_bytes`. The library's is 8-byte aligned.
  std::span<std::byte> buffer() const { return preparation_.buffer(); }

  // Sends the first `size_bytes` of the buffer, which may be fewer than `least_bytes`.
  void commit(std::size_t size_bytes,
              const Arguments&... arguments) requires(!std::is_same_v<PayloadType, Long>) {
    commit_to(nullptr, size_bytes, arguments...);
  }
  void commit(std::size_t size_bytes, Landing landing,
              const Arguments&... arguments) requires(std::is_same_v<PayloadType, Long>) {
    commit_to(&landing, size_bytes, arguments...);
  }

 private:
  friend struct detail::Access;

  static_assert(std::is_base_of_v<Payload, PayloadType>, "only medium and long messages can be prepared");

  explicit Prepared(detail::Preparation preparation) : preparation_(std::move(preparation)) {}

  void commit_to(const Landing* landing, std::size_t size_bytes, const Arguments&... arguments) {
    detail::Signature<Arguments...>::pack(
        [&](const detail::Parts& parts) { preparation_.commit(size_bytes, landing, parts.arguments); },
        arguments...);
  }

  detail::Preparation preparation_;
};

}  // namespace weft
