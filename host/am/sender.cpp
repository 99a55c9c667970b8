#include "host/am/sender.h"

#include "host/layout/flat_layout.h"
#include "host/memory/copy.h"

namespace weft::am {
namespace {

class WaitingToSend final : public Awaited {
 public:
  WaitingToSend(const PeerTable& peers, Peer peer) : peers_(peers), peer_(peer) {}

  std::string describe() const override { return concat("room for a request to ", peers_.name(peer_)); }
  Status obstacle() override { return peers_.departure(peer_); }

 private:
  const PeerTable& peers_;
  Peer peer_;
};

// It has no obstacle: a peer that finalizes still reads its messages, and refuses what it is offered.
class Sending final : public Request {
 public:
  Sending(const PeerTable& peers, Peer peer) : peers_(peers), peer_(peer) {}

  std::string describe() const override { return concat("active message to ", peers_.name(peer_)); }

 private:
  const PeerTable& peers_;
  Peer peer_;
};

}  // namespace

// A message that outlives its call: it is queued for a credit, or its payload is on offer.
class Sender::Shipment final : public Completion {
 public:
  Shipment(Sender& sender, const Route& its_route, const Frame& its_frame)
      : route(its_route), frame(its_frame), sender_(sender) {}

  // A declined offer ends only with its refusal, which may come first or second.
  void complete(Status status) override {
    is_declined = status.code() == Code::kPeerFinalized && sender_.core_.lane.peers()[route.peer].loss.ok();
    if (!is_declined || !refusal.ok()) {
      sender_.finish(*this, refusal.ok() ? status : refusal);
    }
  }

  Route route;
  Frame frame;
  std::uint64_t number = 0;  // 0 unless it goes as an offer
  View payload;
  LayoutPtr layout;
  std::vector<std::byte> copy;
  Completion* sent = nullptr;
  Callback then;
  Status refusal;
  bool is_declined = false;

 private:
  Sender& sender_;
};

Sender::Sender(Core& core) : core_(core) {}

Sender::~Sender() = default;

Status Sender::check_size(Peer peer, Kind kind, std::size_t payload_bytes) {
  const std::size_t limit = core_.lane.max_payload_bytes(peer);
  if (kind == Kind::kMedium && payload_bytes > limit) {
    return error(Code::kInvalidArgument, "a medium payload of ", payload_bytes,
                 " bytes is over the limit of ", limit, " bytes for ", core_.lane.peers().name(peer),
                 "; send a long one or a rendezvous");
  }
  return {};
}

bool Sender::has_credit(const Route& route) {
  return core_.credits.allow_request(core_.credits.account(route.peer, route.level), route.level) &&
         !queues_.contains({route.peer, route.level});
}

Status Sender::wait_to_send(Peer peer, FunctionRef<bool()> ready) {
  if (ready()) {
    return {};
  }
  core_.lane.observer().note(peer, Protocol::kWaitedForCredit, 0);
  WaitingToSend awaited(core_.lane.peers(), peer);
  WEFT_TRY(core_.lane.wait_until(awaited, ready));
  return core_.lane.peers().departure(peer);  // a lost peer's credits are written off, and so look free
}

Result<bool> Sender::request(const Route& route, Call& call) {
  WEFT_TRY(check_size(route.peer, call.kind, call.payload.size));
  WEFT_TRY(check_presence(route));
  const bool may_wait = !core_.lane.in_progress() && !call.immediate;
  if (call.kind == Kind::kRendezvous && call.sent == nullptr && !call.then && !may_wait) {
    return error(Code::kMisuse, "a rendezvous with neither an event nor a callback waits for its target, ",
                 "which an immediate call and deferred work must not");
  }
  if (may_wait) {
    WEFT_TRY(wait_to_send(route.peer, [&] { return has_credit(route); }));
  } else if (!has_credit(route)) {
    if (call.immediate) {
      return false;
    }
    core_.lane.observer().note(route.peer, Protocol::kWaitedForCredit, 0);
    Result<std::unique_ptr<Shipment>> shipment = pack(route, call, nullptr);
    WEFT_TRY(shipment.status());
    queues_[{route.peer, route.level}].push_back(std::move(*shipment));
    core_.credits.note_queued(route.level);
    stay_in(core_.lane.tasks());
    return true;
  }

  ++core_.credits.account(route.peer, route.level).spent;
  return launch(route, call);
}

Result<bool> Sender::launch(const Route& route, Call& call) {
  if (route.is_reply && !core_.lane.peers()[route.peer].loss.ok()) {
    return true;
  }
  if (!needs_offer(route.peer, call)) {
    return call.payload.on_host() ? launch_eagerly(route, call) : launch_through_host(route, call);
  }
  WEFT_TRY(launch_offer(route, call));
  return true;
}

void Sender::commit(const Route& route, const Call& call, Reservation reservation) {
  const Header header(route, call.handler, call.kind, take_payable(route));
  const Frame frame(header, {call.place}, call.arguments);
  core_.lane.commit(std::move(reservation), kCall, frame.bytes(), call.payload.size);
  note(route, call.kind, call.payload.size);
}

bool Sender::needs_offer(Peer peer, const Call& call) {
  return call.kind == Kind::kRendezvous || call.payload.size > core_.lane.max_payload_bytes(peer) ||
         (!call.payload.on_host() && call.sent != nullptr);
}

std::uint8_t Sender::take_payable(const Route& route) {
  Credits::Account& account = core_.credits.account(route.peer, route.level);
  const std::uint8_t credits = core_.credits.payable(account, route.level);
  account.owed -= credits;
  return credits;
}

Result<bool> Sender::launch_eagerly(const Route& route, const Call& call) {
  Lane& lane = core_.lane;
  const Header header(route, call.handler, call.kind, take_payable(route));
  const Frame frame(header, {call.place}, call.arguments);
  const Message message{kCall, frame.bytes(), call.payload.buffer().bytes()};
  if (call.immediate) {
    if (!lane.try_send(route.peer, message)) {
      core_.credits.account(route.peer, route.level).owed += header.credits();
      give_back_credit(route);
      return false;
    }
  } else if (call.sent != nullptr) {
    lane.send(route.peer, message, call.sent->add());
  } else if (lane.in_progress()) {
    lane.post(route.peer, message);
  } else {
    // A copy in the backlog would stay there for as long as the program computes.
    Sending sending(lane.peers(), route.peer);
    lane.send(route.peer, message, sending);
    WEFT_TRY(lane.wait(sending));
  }
  note(route, call.kind, call.payload.size);
  return true;
}

Result<bool> Sender::launch_through_host(const Route& route, const Call& call) {
  std::vector<std::byte> copy;
  if (Status copied = copy_payload(call, copy); !copied.ok()) {
    give_back_credit(route);
    return copied;
  }
  Call from_host = call;
  from_host.payload = Buffer::host(copy);
  return launch_eagerly(route, from_host);
}

Status Sender::copy_payload(const Call& call, std::vector<std::byte>& copy) {
  const Buffer payload = call.payload.buffer();
  if (payload.on_host()) {
    copy.assign(payload.data, payload.data + payload.size);
    return {};
  }
  copy.resize(payload.size);
  return call.immediate || core_.lane.in_progress() ? payload.space->read_now(copy, payload)
                                                    : copy_and_wait(core_.lane, Buffer::host(copy), payload);
}

// For a message that was not sent after all.
void Sender::give_back_credit(const Route& route) {
  Credits::refund(core_.credits.account(route.peer, route.level), route.is_reply ? 0 : 1);
}

Status Sender::launch_offer(const Route& route, Call& call) {
  const bool waits = call.sent == nullptr && !call.then && !call.immediate && !core_.lane.in_progress();
  Sending sending(core_.lane.peers(), route.peer);
  Result<std::unique_ptr<Shipment>> shipment = pack(route, call, waits ? &sending : nullptr);
  if (!shipment.ok()) {
    give_back_credit(route);
    return shipment.status();
  }
  dispatch(std::move(*shipment));
  return waits ? core_.lane.wait(sending) : Status();
}

Result<std::unique_ptr<Sender::Shipment>> Sender::pack(const Route& route, Call& call, Completion* waiter) {
  const std::uint64_t number = needs_offer(route.peer, call) ? ++shipment_count_ : 0;
  const Frame frame(Header(route, call.handler, call.kind, 0), {call.place, number}, call.arguments);
  auto shipment = std::make_unique<Shipment>(*this, route, frame);
  shipment->number = number;
  if (number != 0 && (call.sent != nullptr || waiter != nullptr || call.then)) {
    shipment->payload = call.payload;
    shipment->layout = retain_layout(call.payload);
  } else {
    WEFT_TRY(copy_payload(call, shipment->copy));
    shipment->payload = Buffer::host(shipment->copy);
    copies_in_flight_ += shipment->copy.empty() ? 0 : 1;
  }
  shipment->sent = call.sent != nullptr ? &call.sent->add() : waiter;
  shipment->then = std::move(call.then);
  note(route, call.kind, call.payload.size);
  return shipment;
}

void Sender::dispatch(std::unique_ptr<Shipment> shipment) {
  Shipment& sent = *shipment;
  const Header header = sent.frame.header();
  sent.frame.set_header({sent.route, header.handler(), header.kind(), take_payable(sent.route)});
  if (sent.number == 0) {
    core_.lane.post(sent.route.peer, {kCall, sent.frame.bytes(), sent.payload.buffer().bytes()});
    finish(sent, {});
    return;
  }
  offered_.emplace(sent.number, std::move(shipment));
  core_.lane.offer(sent.route.peer, kCall, sent.frame.bytes(), sent.payload, sent);
}

// Destroys a shipment that is on offer.
void Sender::finish(Shipment& shipment, const Status& outcome) {
  Status told;
  if (!outcome.ok()) {
    told = outcome.within(concat(core_.handlers.describe(shipment.frame.header()), " to ",
                                 core_.lane.peers().name(shipment.route.peer)));
  }
  if (shipment.sent != nullptr) {
    shipment.sent->complete(told);
  }
  if (shipment.then) {
    core_.errands.add(std::move(shipment.then), told, level_after(shipment.route.level));
  } else if (shipment.sent == nullptr && !told.ok()) {
    core_.failures.add(told);
  }
  copies_in_flight_ -= shipment.copy.empty() ? 0 : 1;
  offered_.erase(std::uint64_t{shipment.number});
}

bool Sender::advance() {
  bool sent_any = false;
  for (auto place = queues_.begin(); place != queues_.end();) {
    const auto [peer, level] = place->first;
    Queue& queue = place->second;
    const Status& loss = core_.lane.peers()[peer].loss;
    while (!queue.empty() &&
           (!loss.ok() || core_.credits.allow_request(core_.credits.account(peer, level), level))) {
      std::unique_ptr<Shipment> shipment = std::move(queue.front());
      queue.pop_front();
      if (loss.ok()) {
        ++core_.credits.account(peer, level).spent;
        dispatch(std::move(shipment));
      } else {
        finish(*shipment, loss);
      }
      core_.credits.note_unqueued(level);
      sent_any = true;
    }
    place = queue.empty() ? queues_.erase(place) : std::next(place);
  }
  if (queues_.empty()) {
    unlink();
  }
  return sent_any;
}

std::size_t Sender::queued() const {
  std::size_t count = 0;
  for (const auto& [route, queue] : queues_) {
    count += queue.size();
  }
  return count;
}

void Sender::on_refusal(Peer source, const Message& message) {
  const auto refusal = read_as<Refusal>(message.header.subspan(sizeof(Header)));
  const Status cause(static_cast<Code>(refusal.code), std::string(text_of(message.payload)));
  if (refusal.shipment == 0) {
    core_.failures.add(cause.within(concat(core_.handlers.describe(read_as<Header>(message.header)), " to ",
                                           core_.lane.peers().name(source))));
  } else if (const auto found = offered_.find(refusal.shipment); found != offered_.end()) {
    Shipment& shipment = *found->second;
    shipment.refusal = cause;
    if (shipment.is_declined) {
      finish(shipment, cause);
    }
  }
}

// The lane has ended all other offers, and advance() ends what is queued.
void Sender::on_peer_lost(Peer peer) {
  const Status& loss = core_.lane.peers()[peer].loss;
  for (auto place = offered_.begin(); place != offered_.end();) {
    Shipment& shipment = *(place++)->second;
    if (shipment.route.peer == peer && shipment.is_declined) {
      finish(shipment, loss);
    }
  }
  if (const unsigned count = core_.credits.write_off(peer); count != 0) {
    core_.failures.add(error(loss.code(), loss.message(), ", and may not have handled the last ",
                             count == 1 ? "request" : concat(count, " requests"), " sent to it"));
  }
}

}  // namespace weft::am
