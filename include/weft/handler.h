// Handlers, as senders see them, and the tokens that they get.

#pragma once

#include <string>

#include "weft/prepared.h"
#include "weft/team.h"

namespace weft {

// A rank of the world, or `{team, rank}`.
struct Recipient {
  Recipient(Rank in_world) : rank(in_world) {}
  Recipient(const Team& its_team, Rank in_team) : team(&its_team), rank(in_team) {}

  const Team* team = nullptr;
  Rank rank;
};

// For requests and replies between this rank and one other.
struct MessageLimits {
  std::size_t max_argument_bytes = 0;
  std::size_t max_medium_bytes = 0;
  // A long payload is limited only by its window. Up to this size it travels with its header.
  std::size_t max_eager_long_bytes = 0;
  // Of requests that have been sent and not yet handled.
  int max_requests_in_flight = 0;
};

MessageLimits message_limits(const Team& team, Rank peer);

namespace detail {

struct HandlerState;

// A handler without its types. A bool is false, with nothing sent, only for an immediate call.
class Handle {
 public:
  Handle() = default;
  explicit Handle(HandlerState* state) : state_(state) {}
  Handle(Handle&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Handle& operator=(Handle&& other) noexcept;
  ~Handle();

  bool request(Recipient recipient, const Parts& parts, bool immediate) const {
    return parts.cargo == nullptr ? request_short(recipient, parts.arguments, immediate)
                                  : request_any(recipient, parts, immediate);
  }
  bool reply(std::uint64_t serial, const Parts& parts, bool immediate) const {
    return parts.cargo == nullptr ? reply_short(serial, parts.arguments, immediate)
                                  : reply_any(serial, parts, immediate);
  }
  Preparation prepare_request(Recipient recipient, const Room& room, bool immediate) const;
  Preparation prepare_reply(std::uint64_t serial, const Room& room, bool immediate) const;

 private:
  friend struct HandleAccess;

  bool request_short(const Recipient& recipient, std::span<const std::byte> arguments, bool immediate) const;
  bool request_any(const Recipient& recipient, const Parts& parts, bool immediate) const;
  bool reply_short(std::uint64_t serial, std::span<const std::byte> arguments, bool immediate) const;
  bool reply_any(std::uint64_t serial, const Parts& parts, bool immediate) const;

  HandlerState* state_ = nullptr;
};

}  // namespace detail

// Sends requests to a handler that takes a RequestToken and then `Parameters`. One that on_request() gave
// also keeps that handler registered, until it is destroyed. Any number of threads may send through it at
// once.
template <class... Parameters>
class RequestHandler {
 public:
  // An empty one, to be assigned to. That is how a handler comes to send to itself.
  RequestHandler() = default;

  // Waits, and makes progress, while the target has too many of this rank's requests.
  void send(Recipient recipient, detail::Sent<Parameters>... values) const {
    Signature::pack([&](const detail::Parts& parts) { handle_.request(recipient, parts, false); }, values...);
  }
  // The immediate form: it never waits or makes progress. False, with nothing sent, if resources are short.
  [[nodiscard]] bool try_send(Recipient recipient, detail::Sent<Parameters>... values) const {
    return Signature::pack(
        [&](const detail::Parts& parts) { return handle_.request(recipient, parts, true); }, values...);
  }

  // Both give a Prepared. They wait as send() and try_send() do.
  [[nodiscard]] auto prepare(Recipient recipient, const Room& room) const {
    return detail::Access::make<Prepared<Parameters...>>(handle_.prepare_request(recipient, room, false));
  }
  [[nodiscard]] auto try_prepare(Recipient recipient, const Room& room) const {
    return detail::Access::make<Prepared<Parameters...>>(handle_.prepare_request(recipient, room, true));
  }

 private:
  friend struct detail::Access;
  friend class Kernels;
  using Signature = detail::Signature<Parameters...>;

  explicit RequestHandler(detail::Handle handle) : handle_(std::move(handle)) {}

  detail::Handle handle_;
};

// The same for a handler of replies, which takes a ReplyToken. A RequestToken sends to it.
template <class... Parameters>
class ReplyHandler {
 public:
  ReplyHandler() = default;

 private:
  friend struct detail::Access;
  friend class RequestToken;

  static_assert(!(std::is_same_v<Parameters, Incoming> || ...), "a rendezvous is a request, never a reply");

  explicit ReplyHandler(detail::Handle handle) : handle_(std::move(handle)) {}

  detail::Handle handle_;
};

// Stands for the message that a handler is running for. Every use after the handler has returned throws.
class Token {
 public:
  Token(Token&&) noexcept = default;
  Token& operator=(Token&&) noexcept = default;
  ~Token() = default;

  // The sender's rank in the team that the request was sent on.
  Rank source() const;
  // Whether the sender is this process or shares memory with it.
  bool is_neighbour() const;
  // What the handler was called as.
  bool is_request() const;
  MessageKind kind() const;
  std::string name() const;

  // Runs `work()` after the handler has returned. It may send requests, but makes no blocking call.
  template <std::invocable Work>
  void defer(Work work) const {
    defer_erased(detail::copyable(std::move(work)));
  }

 protected:
  explicit Token(const detail::Received& message) : service_(message.site.service), serial_(message.serial) {}

  std::uint64_t serial() const { return serial_; }

 private:
  void defer_erased(std::function<void()> work) const;

  am::Service* service_;
  std::uint64_t serial_;
};

class ReplyToken : public Token {
 private:
  friend struct detail::Access;

  explicit ReplyToken(const detail::Received& message) : Token(message) {}
};

// It can reply once. None of its calls waits.
class RequestToken : public Token {
 public:
  template <class... Parameters>
  void reply(const ReplyHandler<Parameters...>& handler, detail::Sent<Parameters>... values) && {
    detail::Signature<Parameters...>::pack(
        [&](const detail::Parts& parts) { handler.handle_.reply(serial(), parts, false); }, values...);
  }
  // False, with nothing sent and the token unspent, if the origin's queue has no room.
  template <class... Parameters>
  [[nodiscard]] bool try_reply(const ReplyHandler<Parameters...>& handler,
                               detail::Sent<Parameters>... values) {
    return detail::Signature<Parameters...>::pack(
        [&](const detail::Parts& parts) { return handler.handle_.reply(serial(), parts, true); }, values...);
  }

  // The commit, which comes before the handler returns, spends the token.
  template <class... Parameters>
  [[nodiscard]] auto prepare_reply(const ReplyHandler<Parameters...>& handler, const Room& room) {
    return detail::Access::make<Prepared<Parameters...>>(
        handler.handle_.prepare_reply(serial(), room, false));
  }
  template <class... Parameters>
  [[nodiscard]] auto try_prepare_reply(const ReplyHandler<Parameters...>& handler, const Room& room) {
    return detail::Access::make<Prepared<Parameters...>>(handler.handle_.prepare_reply(serial(), room, true));
  }

 private:
  friend struct detail::Access;

  explicit RequestToken(const detail::Received& message) : Token(message) {}
};

}  // namespace weft
