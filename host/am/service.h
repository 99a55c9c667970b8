#pragma once

#include "host/am/receiver.h"
#include "host/messaging/channel.h"

namespace weft::am {

// The program's active messages on one lane. wire.h draws the protocol.
//
// A call that finds a fault sends nothing and returns the failure. A failure at the target goes to whoever
// waits for the message's payload, if that was still on offer, and otherwise to take_failure(). The target's
// take_failure() gives it too.
class Service {
 public:
  Service(Lane& lane, unsigned credit_limit, WindowFinder find_window);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  Lane& lane() const { return core_.lane; }
  unsigned credit_limit() const { return core_.credits.limit(); }

  // ---- Handlers

  Result<HandlerKey> declare(const Declaration& declaration) { return core_.handlers.declare(declaration); }
  Result<HandlerKey> add_handler(const Declaration& declaration, Callable callable) {
    return core_.handlers.add(declaration, std::move(callable));
  }
  void remove_handler(HandlerKey key) { receiver_.remove_handler(key); }

  // ---- Sending. A Result<bool> is false, with nothing sent, only for an immediate call.

  // The short way, for short and medium messages. Where it gives false, nothing has happened: take the long
  // way.
  [[gnu::always_inline]] bool try_request_at_once(const Channel& team, int rank, HandlerKey handler,
                                                  Kind kind, Bytes arguments, Bytes payload) {
    return !core_.lane.in_progress() && is_calm() && is_member(team, rank) &&
           sender_.try_at_once({(*team.group)[rank], team.rank, rank}, handler, kind, arguments, payload);
  }
  [[gnu::always_inline]] bool try_reply_at_once(std::uint64_t serial, HandlerKey handler, Kind kind,
                                                Bytes arguments, Bytes payload) {
    if (!is_running(serial) || core_.delivery.replied || !is_calm() ||
        !sender_.try_at_once(route_back(), handler, kind, arguments, payload)) [[unlikely]] {
      return false;
    }
    core_.delivery.replied = true;
    return true;
  }

  // The long way: first the route, which fails if the caller may not send now.
  Result<Route> route_request(const Channel& team, int rank) const;
  Result<Route> route_reply(std::uint64_t serial) const;
  Result<bool> send(const Route& route, Call& call);
  Preparations& preparations() { return preparations_; }

  // ---- In a handler, whose run is `serial`

  // Null once it has returned.
  const Delivery* delivery(std::uint64_t serial) const {
    return is_running(serial) ? &core_.delivery : nullptr;
  }
  static Status stale_token();
  void defer(std::function<void()> work) {
    core_.errands.add(std::move(work), level_after(core_.delivery.header.level()));
  }
  Rendezvous& rendezvous() { return rendezvous_; }

  // ---- Completion

  bool has_failure() const { return !core_.failures.empty(); }
  Status take_failure() { return has_failure() ? core_.failures.take() : Status(); }
  // Waits until all requests of this process have been handled and their replies have run, or for a failure.
  Status drain();
  // Refuses all that comes from now on, and drains. It gives the first failure, and reports the others.
  Status close();

  // What flow control bounds.
  std::size_t parked_messages() const { return receiver_.parked(); }
  std::size_t queued_requests() const { return sender_.queued(); }

 private:
  static bool is_member(const Channel& team, int rank) {
    return static_cast<std::size_t>(rank) < team.group->members().size();
  }
  bool is_calm() const { return preparations_.empty() && !core_.lane.saw_departure(); }
  bool is_running(std::uint64_t serial) const {
    return core_.in_handler() && core_.delivery.serial == serial;
  }
  Route route_back() const {
    const Header& header = core_.delivery.header;
    return {core_.delivery.source, header.target(), header.source(), header.level(), true};
  }

  Core core_;
  Sender sender_;
  Preparations preparations_;
  Rendezvous rendezvous_;
  Receiver receiver_;
};

}  // namespace weft::am
