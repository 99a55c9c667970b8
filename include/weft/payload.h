// What an active message carries beside its typed arguments. A sender's bytes and a destination may be on a
// GPU.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "weft/detail/cargo.h"
#include "weft/error.h"
#include "weft/event.h"
#include "weft/layout.h"

namespace weft {

// The bytes of a contiguous range, such as a vector or a span, or `{pointer, size_bytes}`. It borrows them.
using SourceBytes = detail::BytesOf<const std::byte, const void>;
using DestinationBytes = detail::BytesOf<std::byte, void>;

// Where in the target's part of a window a long payload lands.
struct Landing {
  const UntypedWindow& window;
  std::size_t offset_bytes = 0;
};

// As a handler's parameter it takes both medium and long messages, and the token tells which one came.
class Payload {
 public:
  std::span<const std::byte> bytes() const { return cargo_.bytes; }
  std::size_t size_bytes() const { return cargo_.bytes.size(); }
  // Throws unless the bytes are a whole number of aligned elements.
  template <detail::Plain T>
  std::span<const T> as() const {
    detail::check_elements(bytes(), sizeof(T), alignof(T));
    return {reinterpret_cast<const T*>(bytes().data()), size_bytes() / sizeof(T)};
  }

 protected:
  explicit Payload(const detail::Cargo& cargo) : cargo_(cargo) {}

 private:
  friend struct detail::Access;

  detail::Cargo cargo_;
};

// A payload within the peer's limit. The handler gets it 8-byte aligned, in host memory that is valid until
// it returns. The sender's bytes are free when the call returns, or else when `freed` completes.
class Medium : public Payload {
 public:
  explicit Medium(SourceBytes source) : Payload({MessageKind::kMedium, source.bytes}) {}
  Medium(SourceBytes source, Event& freed) : Payload({MessageKind::kMedium, source.bytes, &freed}) {}
};

// A payload of any size, which is in the target's window before the handler runs. The sender's bytes are free
// as those of a Medium are. The handler's bytes are those in the window, and so on a GPU if that is.
class Long : public Payload {
 public:
  Long(SourceBytes source, Landing landing)
      : Payload({MessageKind::kLong, source.bytes, nullptr, &landing.window, landing.offset_bytes}) {}
  Long(SourceBytes source, Landing landing, Event& freed)
      : Payload({MessageKind::kLong, source.bytes, &freed, &landing.window, landing.offset_bytes}) {}

 private:
  friend struct detail::Access;

  explicit Long(std::span<const std::byte> landed) : Payload({MessageKind::kLong, landed}) {}
};

// Who is told of the end of a transfer: an event, or a callback that takes `const weft::Error*`, which is
// null on success. A callback runs as deferred work does.
class WhenDone {
 public:
  WhenDone() = default;
  WhenDone(Event& event) : event_(&event) {}
  template <std::invocable<const Error*> Callback>
  WhenDone(Callback callback) : callback_(detail::copyable(std::move(callback))) {}

 private:
  friend struct detail::Access;

  Event* event_ = nullptr;
  std::function<void(const Error*)> callback_;
};

// A payload of any size that moves once the handler has said where to; the handler takes an Incoming. The
// bytes are in use until `done` is told. Without it the call waits for the transfer.
class Rendezvous {
 public:
  explicit Rendezvous(SourceBytes source, WhenDone done = {})
      : cargo_{MessageKind::kRendezvous, source.bytes}, done_(std::move(done)) {}
  Rendezvous(const void* origin, const Layout& layout, WhenDone done = {})
      : Rendezvous({origin, 0}, std::move(done)) {
    layout_ = layout;
  }

 private:
  friend struct detail::Access;

  detail::Cargo cargo_;
  WhenDone done_;
  std::optional<Layout> layout_;
};

// The payload of a rendezvous, which waits at its origin. Decide in the handler, or move it away and decide
// later, on any thread. Destroying it undecided refuses it.
class Incoming {
 public:
  Incoming(Incoming&&) noexcept = default;
  Incoming& operator=(Incoming&& other) noexcept;
  ~Incoming();

  std::size_t size_bytes() const { return size_bytes_; }

  // The payload fills the front of the destination, which is in use until `done` is told. Neither call waits.
  void accept(DestinationBytes destination, WhenDone done);
  void accept(void* origin, const Layout& layout, WhenDone done);
  // The origin gets an Error of kind kRefused that holds `reason`.
  void refuse(std::string_view reason);

 private:
  friend struct detail::Access;

  Incoming(std::shared_ptr<detail::Door> door, std::uint64_t serial, std::size_t size_bytes)
      : door_(std::move(door)), serial_(serial), size_bytes_(size_bytes) {}
  void accept(std::span<std::byte> bytes, const Layout* layout, WhenDone done);

  std::shared_ptr<detail::Door> door_;  // null once it is decided or moved from
  std::uint64_t serial_ = 0;
  std::size_t size_bytes_ = 0;
};

// Up to 16 integers, as the one argument of a handler whose count is known only at run time. The handler's
// name gives the count.
class Integers {
 public:
  static constexpr std::size_t kMaxCount = 16;

  Integers() = default;
  Integers(std::span<const std::int64_t> values);
  Integers(std::initializer_list<std::int64_t> values) : Integers(std::span(values.begin(), values.size())) {}

  std::size_t size() const { return size_; }
  std::int64_t operator[](std::size_t index) const { return values_[index]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + size_; }

 private:
  friend struct detail::Access;

  std::array<std::int64_t, kMaxCount> values_{};
  std::size_t size_ = 0;
};

}  // namespace weft
