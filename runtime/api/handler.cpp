// Sending active messages, and tokens.

#include "runtime/api/handler_state.h"

namespace weft {
namespace detail {
namespace {

const HandlerState& checked(const HandlerState* state, const char* call) {
  if (state == nullptr) [[unlikely]] {
    throw_error(call, error(Code::kMisuse, "the handler is empty: it was never assigned, or was moved from"));
  }
  return *state;
}

bool may_go_at_once(const HandlerState& state, Bytes arguments) {
  return state.door.is_open && arguments.size() == state.argument_bytes;
}

Call::Kind kind_of_request(bool immediate) {
  return immediate ? Call::Kind::kPoll : Call::Kind::kOrdinary;
}

const Channel& channel_of(const HandlerState& state, const Recipient& recipient) {
  return recipient.team == nullptr ? state.channel : TeamAccess::state(*recipient.team)->team().channel();
}

am::Route checked(const Call& call, Result<am::Route> route) {
  call.check(route.status());
  return *route;
}

bool send(const Call& call, const HandlerState& state, const am::Route& route, const Parts& parts,
          bool immediate) {
  check_argument_bytes(call, parts.arguments.size(), state.argument_bytes);
  am::Call message{.handler = state.key, .arguments = parts.arguments, .immediate = immediate};
  if (const Cargo* cargo = parts.cargo) {
    message.kind = static_cast<am::Kind>(cargo->kind);
    message.payload = checked_view(call, cargo->bytes, parts.layout);
    message.sent = event_of(call, parts.done != nullptr ? Access::event(*parts.done) : cargo->freed);
    if (cargo->kind == MessageKind::kLong) {
      message.place =
          checked_place(call, cargo->window, cargo->offset_bytes, route.peer, cargo->bytes.size());
    }
    if (parts.done != nullptr) {
      message.then = take_callback(call, *parts.done);
    }
  }
  Result<bool> sent = state.service.send(route, message);
  call.check(sent.status());
  return *sent;
}

bool is_medium_on_host(const Call& call, const Parts& parts) {
  return parts.cargo != nullptr && parts.cargo->kind == MessageKind::kMedium &&
         parts.cargo->bytes.data() != nullptr &&
         call.instance().classify(parts.cargo->bytes.data(), parts.cargo->bytes.size()).on_host();
}

Preparation prepare(const Call& call, const HandlerState& state, const am::Route& route, const Room& room,
                    bool immediate) {
  const Buffer own = call.instance().classify(room.own, room.own != nullptr ? room.most_bytes : 0);
  const am::Wish wish{.handler = state.key,
                      .kind = state.kind_to_prepare,
                      .argument_bytes = state.argument_bytes,
                      .least_bytes = room.least_bytes,
                      .most_bytes = room.most_bytes,
                      .own = own.data,
                      .own_space = own.space,
                      .immediate = immediate};
  Result<am::Grant> grant = state.service.preparations().prepare(route, wish);
  call.check(grant.status());
  if (grant->serial == 0) {
    return {};
  }
  return {door_of(state.world), grant->serial, grant->buffer, state.argument_bytes, room.freed};
}

}  // namespace

bool Handle::request_short(const Recipient& recipient, Bytes arguments, bool immediate) const {
  if (state_ != nullptr) [[likely]] {
    const LaneGuard guard(state_->service.lane());
    if (may_go_at_once(*state_, arguments) &&
        state_->service.try_request_at_once(channel_of(*state_, recipient), recipient.rank.value, state_->key,
                                            am::Kind::kShort, arguments, {})) [[likely]] {
      return true;
    }
  }
  return request_any(recipient, {arguments}, immediate);
}

bool Handle::request_any(const Recipient& recipient, const Parts& parts, bool immediate) const {
  const char* name = immediate ? "RequestHandler::try_send" : "RequestHandler::send";
  const HandlerState& state = checked(state_, name);
  const Call call(door_of(state.world), name, kind_of_request(immediate));
  const Channel& team = channel_of(state, recipient);
  if (is_medium_on_host(call, parts) && may_go_at_once(state, parts.arguments) &&
      state.service.try_request_at_once(team, recipient.rank.value, state.key, am::Kind::kMedium,
                                        parts.arguments, parts.cargo->bytes)) {
    return true;
  }
  return send(call, state, checked(call, state.service.route_request(team, recipient.rank.value)), parts,
              immediate);
}

bool Handle::reply_short(std::uint64_t serial, Bytes arguments, bool immediate) const {
  if (state_ != nullptr) [[likely]] {
    const LaneGuard guard(state_->service.lane());
    if (may_go_at_once(*state_, arguments) &&
        state_->service.try_reply_at_once(serial, state_->key, am::Kind::kShort, arguments, {})) [[likely]] {
      return true;
    }
  }
  return reply_any(serial, {arguments}, immediate);
}

bool Handle::reply_any(std::uint64_t serial, const Parts& parts, bool immediate) const {
  const char* name = immediate ? "RequestToken::try_reply" : "RequestToken::reply";
  const HandlerState& state = checked(state_, name);
  const Call call(door_of(state.world), name);
  if (is_medium_on_host(call, parts) && may_go_at_once(state, parts.arguments) &&
      state.service.try_reply_at_once(serial, state.key, am::Kind::kMedium, parts.arguments,
                                      parts.cargo->bytes)) {
    return true;
  }
  return send(call, state, checked(call, state.service.route_reply(serial)), parts, immediate);
}

Preparation Handle::prepare_request(Recipient recipient, const Room& room, bool immediate) const {
  const char* name = immediate ? "RequestHandler::try_prepare" : "RequestHandler::prepare";
  const HandlerState& state = checked(state_, name);
  const Call call(door_of(state.world), name, kind_of_request(immediate));
  const am::Route route =
      checked(call, state.service.route_request(channel_of(state, recipient), recipient.rank.value));
  return prepare(call, state, route, room, immediate);
}

Preparation Handle::prepare_reply(std::uint64_t serial, const Room& room, bool immediate) const {
  const char* name = immediate ? "RequestToken::try_prepare_reply" : "RequestToken::prepare_reply";
  const HandlerState& state = checked(state_, name);
  const Call call(door_of(state.world), name);
  return prepare(call, state, checked(call, state.service.route_reply(serial)), room, immediate);
}

// ---- Prepared messages

Preparation& Preparation::operator=(Preparation&& other) noexcept {
  Preparation taken(std::move(other));
  std::swap(door_, taken.door_);
  std::swap(serial_, taken.serial_);
  buffer_ = taken.buffer_;
  argument_bytes_ = taken.argument_bytes_;
  freed_ = taken.freed_;
  return *this;
}

Preparation::~Preparation() {
  if (is_open()) {
    const LaneGuard guard(door_->instance->lane());
    door_->instance->active_messages().preparations().drop(serial_);
  }
}

void Preparation::commit(std::size_t size_bytes, const Landing* landing, Bytes arguments) {
  constexpr const char* kName = "Prepared::commit";
  if (!is_open()) {
    throw_error(kName, am::Preparations::none_prepared());
  }
  const std::shared_ptr<Door> door = door_;
  const Call call(door, kName);
  am::Preparations& preparations = call.instance().active_messages().preparations();
  const am::Route route = checked(call, preparations.route_of(serial_));
  check_argument_bytes(call, arguments.size(), argument_bytes_);
  am::Place place;
  if (landing != nullptr) {
    place = checked_place(call, &landing->window, landing->offset_bytes, route.peer, size_bytes);
  }
  call.check(preparations.commit(serial_, size_bytes, arguments, place, event_of(call, freed_)));
  door_.reset();
}

}  // namespace detail

// ---- Tokens

namespace {

// Gives `read(delivery)`, under the lane's lock.
template <class Read>
auto ask(am::Service& service, std::uint64_t serial, const char* call, Read read) {
  const LaneGuard guard(service.lane());
  const am::Delivery* delivery = service.delivery(serial);
  if (delivery == nullptr) [[unlikely]] {
    detail::throw_error(call, am::Service::stale_token());
  }
  return read(*delivery);
}

}  // namespace

Rank Token::source() const {
  return ask(*service_, serial_, "Token::source",
             [](const am::Delivery& delivery) { return Rank{delivery.header.source()}; });
}

bool Token::is_neighbour() const {
  return ask(*service_, serial_, "Token::is_neighbour",
             [&](const am::Delivery& delivery) { return service_->lane().is_neighbour(delivery.source); });
}

bool Token::is_request() const {
  return ask(*service_, serial_, "Token::is_request",
             [](const am::Delivery& delivery) { return !delivery.header.is_reply(); });
}

MessageKind Token::kind() const {
  return ask(*service_, serial_, "Token::kind",
             [](const am::Delivery& delivery) { return static_cast<MessageKind>(delivery.header.kind()); });
}

std::string Token::name() const {
  return ask(*service_, serial_, "Token::name",
             [](const am::Delivery& delivery) { return delivery.entry->declaration.name; });
}

void Token::defer_erased(std::function<void()> work) const {
  ask(*service_, serial_, "Token::defer", [&](const am::Delivery&) { service_->defer(std::move(work)); });
}

}  // namespace weft
