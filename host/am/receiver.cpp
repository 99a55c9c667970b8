#include "host/am/receiver.h"

#include "host/memory/copy.h"

namespace weft::am {

Status check_bounds(std::uint64_t offset_bytes, std::size_t size_bytes, std::size_t region_bytes,
                    FunctionRef<std::string()> owner) {
  if (offset_bytes > region_bytes || size_bytes > region_bytes - offset_bytes) {
    return error(Code::kOutOfRange, size_bytes, " bytes at offset ", offset_bytes, " lie outside ", owner(),
                 "'s region of ", region_bytes, " bytes");
  }
  return {};
}

Receiver::Receiver(Core& core, Sender& sender, Preparations& preparations, Rendezvous& rendezvous,
                   WindowFinder find_window)
    : core_(core),
      sender_(sender),
      preparations_(preparations),
      rendezvous_(rendezvous),
      find_window_(std::move(find_window)) {
  for (const HandlerId type : {kCall, kRefusal, kCredits, kQuestion, kAnswer}) {
    core_.lane.set_handler(type, *this);
  }
}

void Receiver::remove_handler(HandlerKey key) {
  std::unique_ptr<HandlerTable::Entry> entry = core_.handlers.remove(key);
  if (entry.get() == core_.delivery.entry) {
    retired_ = std::move(entry);
  }
}

// ---- Arrival and parking

inline bool Receiver::must_park(Peer source) const {
  if (!parked_.empty()) [[unlikely]] {
    if (parked_.contains(source)) {
      return true;
    }
  }
  return !core_.lane.may_run_program_code();
}

void Receiver::on_message(Peer source, const Message& message) {
  // Credits run none of the program's code, and a kernel's messages may be waiting for them.
  if (must_park(source) && (message.handler != kCredits || parked_.contains(source))) [[unlikely]] {
    park_copy(source, message);
  } else {
    handle(source, message);
  }
}

void Receiver::on_offer(Peer source, Bytes header, const Offer& offer) {
  const Kind kind = read_as<Header>(header).kind();
  if (kind == Kind::kLong) {
    start_landing(source, header, offer);
  } else if (kind == Kind::kMedium) {
    Parked& parked = park(source, {kCall, header});
    parked.copy.resize(offer.size_bytes);
    parked.payload = parked.copy;
    core_.lane.accept(source, offer, Buffer::host(parked.copy), parked);
  } else if (must_park(source)) {
    Parked& parked = park(source, {kCall, header});
    parked.offer = offer;
    parked.complete({});
  } else {
    handle_rendezvous(source, header, offer);
  }
}

Receiver::Parked& Receiver::park(Peer source, const Message& message) {
  Parked& parked = parked_[source].emplace_back();
  parked.type = message.handler;
  parked.header.assign(message.header.begin(), message.header.end());
  stay_in(core_.lane.tasks());
  return parked;
}

[[gnu::noinline]] void Receiver::park_copy(Peer source, const Message& message) {
  Parked& parked = park(source, message);
  parked.copy.assign(message.payload.begin(), message.payload.end());
  parked.payload = parked.copy;
  parked.complete({});
}

// This takes none of the program's code, so the service thread does it too.
void Receiver::start_landing(Peer source, Bytes frame, const Offer& offer) {
  if (core_.closed || core_.handlers.find(read_as<Header>(frame)) == nullptr) {
    reject_unknown(source, frame, &offer);
    return;
  }
  Result<WindowMemory> destination = locate(frame, offer.size_bytes);
  if (!destination.ok()) {
    reject(source, frame, &offer, destination.status());
    return;
  }
  Parked& parked = park(source, {kCall, frame});
  parked.payload = destination->buffer.bytes();
  parked.pin = std::move(destination->pin);
  core_.lane.accept(source, offer, destination->buffer, parked);
}

// A long payload that came inside its message, and is bound for a GPU, starts to land when its turn has come.
bool Receiver::is_ready(Parked& parked) {
  const bool may_have_to_land = parked.done() && parked.type == kCall && !parked.copy.empty() &&
                                parked.payload.data() == parked.copy.data() && !core_.closed;
  if (!may_have_to_land) {
    return parked.done();
  }
  const auto header = read_as<Header>(parked.header);
  if (header.kind() != Kind::kLong || core_.handlers.find(header) == nullptr) {
    return true;
  }
  if (Result<WindowMemory> destination = locate(parked.header, parked.copy.size());
      destination.ok() && !destination->buffer.on_host()) {
    parked.payload = destination->buffer.bytes();
    parked.pin = std::move(destination->pin);
    parked.rearm();
    start_copy(destination->buffer, Buffer::host(parked.copy), parked);
  }
  return parked.done();
}

bool Receiver::advance() {
  if (!core_.lane.may_run_program_code()) {
    return false;
  }
  bool handled_any = false;
  for (auto place = parked_.begin(); place != parked_.end();) {
    auto& [source, queue] = *place;
    for (; !queue.empty() && is_ready(queue.front()); queue.pop_front()) {
      const Parked& next = queue.front();
      if (!next.status().ok()) {
        reject(source, next.header, nullptr, next.status());
      } else if (next.offer) {
        handle_rendezvous(source, next.header, *next.offer);
      } else {
        handle(source, {next.type, next.header, next.payload});
      }
      handled_any = true;
    }
    place = queue.empty() ? parked_.erase(place) : std::next(place);
  }
  if (parked_.empty()) {
    unlink();
  }
  return handled_any;
}

std::size_t Receiver::parked() const {
  std::size_t count = 0;
  for (const auto& [source, queue] : parked_) {
    count += queue.size();
  }
  return count;
}

// ---- Handling

[[gnu::always_inline]] inline void Receiver::run(Peer source, Bytes frame, const std::byte* payload,
                                                 std::size_t payload_bytes,
                                                 const HandlerTable::Entry& entry) {
  Delivery& delivery = core_.delivery;
  delivery = {delivery.serial + 1, &entry, read_as<Header>(frame), source};
  const Kind kind = delivery.header.kind();
  const bool is_short = kind == Kind::kShort;
  core_.lane.observer().note(source, Protocol::kActiveHandled, is_short ? 0 : payload_bytes);
  try {
    entry.callable.run(entry.callable.state.get(), delivery.serial,
                       is_short ? payload : frame.data() + arguments_offset(kind), payload, payload_bytes);
  } catch (...) {
    report_exception(source, frame);
  }
  delivery.entry = nullptr;
  if (!core_.errands.empty() || !preparations_.empty() || retired_ != nullptr) [[unlikely]] {
    clean_up();
  }
}

[[gnu::noinline]] void Receiver::clean_up() {
  preparations_.drop_those_of_progress();
  retired_.reset();
  core_.errands.run_all();
}

// Null if the message was rejected.
[[gnu::always_inline]] inline const HandlerTable::Entry* Receiver::admit(Peer source, Bytes frame,
                                                                         const Offer* offer) {
  const HandlerTable::Entry* entry = core_.handlers.find(read_as<Header>(frame));
  if (entry == nullptr || core_.closed) [[unlikely]] {
    reject_unknown(source, frame, offer);
    return nullptr;
  }
  return entry;
}

[[gnu::always_inline]] inline void Receiver::handle_call(Peer source, Bytes frame, Bytes payload) {
  const HandlerTable::Entry* entry = admit(source, frame, nullptr);
  if (entry == nullptr) [[unlikely]] {
    return;
  }
  const auto header = read_as<Header>(frame);
  if (header.kind() == Kind::kLong && !land(source, frame, payload)) [[unlikely]] {
    return;
  }
  // Before the handler, so that its reply carries the request's credit.
  Credits::Account& account = core_.credits.account(source, header.level());
  Credits::refund(account, header.credits());
  account.owed += header.is_reply() ? 0 : 1;
  run(source, frame, payload.data(), payload.size(), *entry);
  core_.credits.pay_if_due(source, header.level());
}

[[gnu::always_inline]] inline void Receiver::handle(Peer source, const Message& message) {
  if (message.handler == kCall) [[likely]] {
    handle_call(source, message.header, message.payload);
  } else {
    handle_control(source, message);
  }
}

[[gnu::noinline]] void Receiver::handle_control(Peer source, const Message& message) {
  if (message.handler == kCredits) {
    take_credits(source, read_as<Header>(message.header));
  } else if (message.handler == kQuestion) {
    core_.credits.on_question(source);
  } else if (message.handler == kAnswer) {
    core_.credits.on_answer(source);
  } else {
    sender_.on_refusal(source, message);
  }
}

void Receiver::handle_rendezvous(Peer source, Bytes frame, const Offer& offer) {
  const HandlerTable::Entry* entry = admit(source, frame, &offer);
  if (entry == nullptr) {
    return;
  }
  const auto header = read_as<Header>(frame);
  take_credits(source, header);
  const std::uint64_t serial = core_.delivery.serial + 1;
  rendezvous_.open(serial, source, frame, offer);
  run(source, frame, nullptr, offer.size_bytes, *entry);
  rendezvous_.refuse_dropped();
  if (!rendezvous_.take_credit(serial)) {
    owe(source, header);
  }
}

// Points `payload` into the window. False if the message was rejected, or parked until it has landed.
[[gnu::noinline]] bool Receiver::land(Peer source, Bytes frame, Bytes& payload) {
  Result<WindowMemory> destination = locate(frame, payload.size());
  if (!destination.ok()) {
    reject(source, frame, nullptr, destination.status());
    return false;
  }
  if (!payload.empty() && destination->buffer.data != payload.data()) {
    if (!destination->buffer.on_host()) {
      park_copy(source, {kCall, frame, payload});
      return false;
    }
    copy_bytes(destination->buffer.data, payload.data(), payload.size());
  }
  payload = destination->buffer.bytes();
  return true;
}

Result<WindowMemory> Receiver::locate(Bytes frame, std::size_t size_bytes) const {
  const Place place = trailer_of(frame).place;
  std::optional<WindowMemory> memory = find_window_(place.window);
  if (!memory) {
    return error(Code::kOutOfRange, core_.own_name(), " no longer has the window");
  }
  WEFT_TRY(
      check_bounds(place.offset_bytes, size_bytes, memory->buffer.size, [&] { return core_.own_name(); }));
  return WindowMemory{memory->buffer.slice(place.offset_bytes, size_bytes), std::move(memory->pin)};
}

void Receiver::take_credits(Peer source, const Header& header) {
  Credits::refund(core_.credits.account(source, header.level()), header.credits());
}

void Receiver::owe(Peer source, const Header& header) {
  core_.credits.account(source, header.level()).owed += header.is_reply() ? 0 : 1;
  core_.credits.pay_if_due(source, header.level());
}

// ---- Failures

void Receiver::reject_unknown(Peer source, Bytes frame, const Offer* offer) {
  reject(
      source, frame, offer,
      core_.closed ? core_.closure() : core_.handlers.explain_miss(read_as<Header>(frame), core_.own_name()));
}

void Receiver::reject(Peer source, Bytes frame, const Offer* offer, const Status& cause) {
  const auto header = read_as<Header>(frame);
  if (!core_.closed) {
    report_failure(source, frame, offer, cause);
  } else if (!header.is_reply() || offer != nullptr) {
    refuse(core_.lane, source, frame, offer, cause);  // a process need not stay for its replies
  }
  take_credits(source, header);
  owe(source, header);
}

// At both ends, since either may be waiting for what the message would have done.
void Receiver::report_failure(Peer source, Bytes frame, const Offer* offer, const Status& cause) {
  refuse(core_.lane, source, frame, offer, cause);
  keep_failure(source, frame, cause);
}

// Inside the catch block around a handler.
void Receiver::report_exception(Peer source, Bytes frame) {
  const Status cause = failure_of_exception("its handler");
  if (rendezvous_.refuse_dropped(cause)) {
    keep_failure(source, frame, cause);
  } else {
    report_failure(source, frame, nullptr, cause);
  }
}

void Receiver::keep_failure(Peer source, Bytes frame, const Status& cause) {
  if (source != PeerTable::self()) {
    core_.failures.add(cause.within(
        concat(core_.handlers.describe(read_as<Header>(frame)), " from ", core_.lane.peers().name(source))));
  }
}

}  // namespace weft::am
