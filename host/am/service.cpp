#include "host/am/service.h"

namespace weft::am {
namespace {

// It has no obstacle: a peer that finalizes still answers, and the credits of one that dies are written off.
class Draining final : public Awaited {
 public:
  std::string describe() const override { return "the handling of this rank's requests"; }
};

}  // namespace

Service::Service(Lane& lane, unsigned credit_limit, WindowFinder find_window)
    : core_(lane, credit_limit, [this] { preparations_.drop_those_of_progress(); }),
      sender_(core_),
      preparations_(core_, sender_),
      rendezvous_(core_),
      receiver_(core_, sender_, preparations_, rendezvous_, std::move(find_window)) {}

Result<Route> Service::route_request(const Channel& team, int rank) const {
  if (core_.in_handler()) {
    return error(Code::kMisuse, "the handler ", quote(core_.delivery.entry->declaration.name),
                 " must not send a request; defer it");
  }
  if (core_.closed) {
    return error(Code::kMisuse, "this process is finalizing");
  }
  if (!is_member(team, rank)) {
    return error(Code::kInvalidArgument, "there is no rank ", rank, " in a team of ", team.size());
  }
  WEFT_TRY(preparations_.check_none_here());
  return Route{(*team.group)[rank], team.rank, rank, core_.errands.level()};
}

Result<Route> Service::route_reply(std::uint64_t serial) const {
  if (!is_running(serial)) {
    return stale_token();
  }
  if (core_.delivery.replied) {
    return error(Code::kMisuse, "the handler ", quote(core_.delivery.entry->declaration.name),
                 " has already replied, and a request takes one reply at most");
  }
  WEFT_TRY(preparations_.check_none_here());
  return route_back();
}

Result<bool> Service::send(const Route& route, Call& call) {
  if (call.kind == Kind::kShort) {
    call.payload = Buffer::host(std::exchange(call.arguments, {}));  // as wire.h has it
  }
  if (!route.is_reply) {
    return sender_.request(route, call);
  }
  WEFT_TRY(sender_.check_size(route.peer, call.kind, call.payload.size));
  Result<bool> sent = sender_.launch(route, call);
  core_.delivery.replied = sent.ok() && *sent;
  return sent;
}

Status Service::stale_token() {
  return error(Code::kMisuse, "the token's handler has returned");
}

Status Service::drain() {
  Draining awaited;
  WEFT_TRY(core_.lane.wait_until(awaited, [&] {
    return has_failure() || (core_.errands.empty() && sender_.is_idle() && core_.credits.recall());
  }));
  return take_failure();
}

Status Service::close() {
  core_.closed = true;
  preparations_.drop_all();
  rendezvous_.refuse_all(core_.closure());
  Status first = drain();
  for (Status next = first.ok() ? Status() : drain(); !next.ok(); next = drain()) {
    report(next.message());
  }
  return first;
}

}  // namespace weft::am
