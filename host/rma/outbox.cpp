#include "host/rma/outbox.h"

#include <algorithm>

#include "host/base/flatten.h"
#include "host/layout/cursor.h"
#include "host/layout/pack.h"
#include "host/layout/wire.h"
#include "host/memory/copy.h"
#include "host/rma/atomics.h"
#include "host/rma/domain.h"
#include "host/rma/link.h"

namespace weft::rma {
namespace {

// Only a contiguous view is offered in more than one part.
View part_of(const View& view, std::size_t position, std::size_t length) {
  return view.is_contiguous() ? view.buffer().slice(position, length) : view;
}

}  // namespace

void Operation::complete(Status status) {
  if (!status.ok() && details.failure.ok()) [[unlikely]] {
    details.failure = std::move(status);
  }
  if (--details.open_parts == 0) {
    outbox.finish(*this);
  }
}

void Operation::Offered::complete(Status status) {
  const bool is_declined = status.code() == Code::kPeerFinalized && !operation.outbox.is_lost();
  operation.complete(is_declined ? Status() : std::move(status));
}

void Operation::Gathered::complete(Status status) {
  --operation.details.open_copies;
  operation.complete(std::move(status));
}

void Outbox::Unloading::complete(Status status) {
  --operation->outbox.answers_owed_;
  std::exchange(operation, nullptr)->complete(std::move(status));
}

Outbox::Outbox(Lane& lane, Peer peer) : lane_(lane), peer_(peer), part_bytes_(lane.max_payload_bytes(peer)) {}

Operation& Outbox::make() {
  ++in_use_;
  if (spare_ == nullptr) {
    return operations_.emplace_back(*this, static_cast<std::uint32_t>(operations_.size()));
  }
  return *std::exchange(spare_, spare_->next);
}

WEFT_FLATTEN void Outbox::start(Operation& operation) {
  operation.next = nullptr;
  (first_ == nullptr ? first_ : last_->next) = &operation;
  last_ = &operation;
  drain();
  if (first_ != nullptr) {
    stay_in(lane_.tasks());
  }
}

bool Outbox::try_send_whole(const AccessHeader& header, Bytes operand) {
  if (first_ != nullptr || draining_ || operand.size() > part_bytes_ || !keep_pace() ||
      !send_message(header, operand)) {
    return false;
  }
  unpaced_bytes_ += kPartWeightBytes + operand.size();
  return true;
}

void Outbox::finish(Operation& operation) {
  Completion* const caller = operation.details.caller;
  Link* const link = operation.details.link;
  Status failure = std::move(operation.details.failure);
  operation.details.clear();
  operation.unlink();
  operation.next = std::exchange(spare_, &operation);
  --in_use_;
  if (caller != nullptr) {
    caller->complete(std::move(failure));
  } else if (!failure.ok() && link != nullptr) {
    link->note_failure(std::move(failure));
  }
}

bool Outbox::advance() {
  const bool happened = drain();
  if (first_ == nullptr) {
    unlink();
  }
  return happened;
}

bool Outbox::drain() {
  if (std::exchange(draining_, true)) {
    return false;  // a completion has started another operation
  }
  const std::uint64_t steps_before = steps_;
  while (first_ != nullptr) {
    Operation& operation = *first_;
    const Status& loss = lane_.peers()[peer_].loss;
    Status outcome = loss.ok() ? Status() : loss;
    if (outcome.ok() && !send(operation)) {
      break;
    }
    ++steps_;
    first_ = operation.next;
    operation.complete(std::move(outcome));
  }
  draining_ = false;
  return steps_ != steps_before;
}

bool Outbox::send(Operation& operation) {
  Operation::Details& details = operation.details;
  if (details.waits_for_earlier && !details.link->has_finished_before(details.number)) {
    return false;
  }
  // A signal would vouch for the operations that it has waited for.
  if (details.waits_for_earlier && details.access.effect.notice.kind != Notice::Kind::kNone) {
    details.failure = details.link->doubt(details.number);
    if (!details.failure.ok()) [[unlikely]] {
      return true;
    }
  }
  switch (details.kind) {
    case Operation::Kind::kByMessages:
      return send_layout(details) && send_access(operation);
    case Operation::Kind::kByNetwork:
      return send_by_network(operation);
    case Operation::Kind::kNetworkFlush:
      ++details.open_parts;
      details.link->remote_memory().flush(operation);
      return true;
    default:
      return send_command(operation);
  }
}

bool Outbox::send_message(const Message& message) {
  const bool sent = lane_.try_send(peer_, message);
  steps_ += sent ? 1 : 0;
  return sent;
}

bool Outbox::send_message(const AccessHeader& header, Bytes operand) {
  if (ShortAccessHeader::can_stand_for(header)) [[likely]] {
    return send_message({kAccessHandler, bytes_of(ShortAccessHeader::of(header)), operand});
  }
  return send_message({kAccessHandler, bytes_of(header), operand});
}

void Outbox::expect_answer(Operation& operation) {
  ++operation.details.open_parts;
  ++operation.details.open_answers;
}

bool Outbox::send_command(Operation& operation) {
  Command& command = operation.details.command;
  command.ticket = operation.ticket;
  if (!send_message({kCommandHandler, bytes_of(command)})) {
    return false;
  }
  if (command.is_answered()) {
    expect_answer(operation);
  }
  return true;
}

bool Outbox::send_layout(Operation::Details& details) {
  const FlatLayout* layout = details.access.target.layout;
  if (layout == nullptr) {
    return true;
  }
  if (!details.layout_slot) {
    details.layout_slot = layouts_.find(*layout);
  }
  if (!details.layout_slot) {
    details.layout_slot = layouts_.assign(*layout);
    encoded_layout_ = encode_layout(*layout);
    layout_bytes_sent_ = 0;
  }
  while (!encoded_layout_.empty()) {
    const Bytes rest = Bytes(encoded_layout_).subspan(layout_bytes_sent_);
    const LayoutHeader header{*details.layout_slot, rest.size() <= part_bytes_};
    if (!send_message({kLayoutHandler, bytes_of(header), rest.first(std::min(rest.size(), part_bytes_))})) {
      return false;
    }
    layout_bytes_sent_ += part_bytes_;
    if (header.is_last != 0) {
      encoded_layout_ = std::vector<std::byte>();
    }
  }
  return true;
}

std::size_t Outbox::step_bytes(const Operation::Details& details) const {
  const Access& access = details.access;
  if (!access.effect.is_atomic()) {
    return details.by_offer ? access.target.size_bytes : part_bytes_;
  }
  const std::size_t most_bytes =
      details.by_offer ? kMostUpdateBytes : std::min(part_bytes_, kMostUpdateBytes);
  const bool is_cut = access.target.size_bytes > most_bytes;
  return most_bytes - (is_cut ? most_bytes % element_bytes(access.effect.update) : 0);
}

// An empty access still sends one part, for its notice.
bool Outbox::send_access(Operation& operation) {
  Operation::Details& details = operation.details;
  const Access& access = details.access;
  const Effect& effect = access.effect;
  const std::size_t size_bytes = access.target.size_bytes;
  const std::size_t step = step_bytes(details);
  const bool must_gather = !details.by_offer && (!access.operand.on_host() || access.expected.size != 0);
  do {
    const AccessHeader header{.window = details.link->window(),
                              .offset_bytes = access.target.offset_bytes,
                              .size_bytes = size_bytes,
                              .position = details.position,
                              .length = std::min(step, size_bytes - details.position),
                              .target_rank = details.link->target_rank(),
                              .layout_slot = details.layout_slot.value_or(kNoLayout),
                              .ticket = operation.ticket,
                              .by_offer = details.by_offer,
                              .orderings = details.orderings,
                              .effect = effect};
    if (must_gather && !gather(operation, header.length)) [[unlikely]] {
      return false;
    }
    if (must_gather && !details.failure.ok()) [[unlikely]] {
      return true;
    }
    if (!keep_pace() || (effect.has_result() && answers_owed_ >= kMostAnswersOwed) ||
        !send_part(operation, header)) {
      return false;
    }
    if (effect.has_result()) {
      ++answers_owed_;
      expect_answer(operation);
    }
    details.is_gathering = false;
    details.position += header.length;
    unpaced_bytes_ += kPartWeightBytes + (details.by_offer ? 0 : effect.operand_bytes(header.length));
  } while (details.position < size_bytes);
  return true;
}

bool Outbox::keep_pace() {
  if (unpaced_bytes_ < kPaceBytes) [[likely]] {
    return true;
  }
  const Command pace{.kind = Command::Kind::kPace, .ticket = kPaceTicket};
  if (paces_owed_ == kMostPacesOwed || !send_message({kCommandHandler, bytes_of(pace)})) {
    return false;
  }
  ++paces_owed_;
  unpaced_bytes_ = 0;
  return true;
}

// Brings the operand of the next part to the host.
[[gnu::noinline]] bool Outbox::gather(Operation& operation, std::size_t length) {
  Operation::Details& details = operation.details;
  const Access& access = details.access;
  const auto copy = [&](std::size_t offset, const Spot& from) {
    ++details.open_parts;
    ++details.open_copies;
    start_copy({Buffer::host(gathered_), offset}, from, length, operation.gathered);
  };
  if (!std::exchange(details.is_gathering, true)) {
    gathered_.resize(access.effect.operand_bytes(length));
    copy(0, {access.operand, details.position});
    if (access.expected.size != 0) {
      copy(length, {access.expected});
    }
  }
  return details.open_copies == 0;
}

bool Outbox::send_part(Operation& operation, const AccessHeader& header) {
  Operation::Details& details = operation.details;
  const std::size_t operand_bytes = header.effect.operand_bytes(header.length);
  if (operand_bytes == 0) {
    return send_message(header, {});
  }
  if (details.is_gathering) [[unlikely]] {
    return send_message(header, gathered_);
  }
  if (!details.by_offer) {
    return send_from_host(header, details.access.operand, operand_bytes);
  }
  ++details.open_parts;
  ++steps_;
  lane_.offer(peer_, kAccessHandler, bytes_of(header),
              part_of(details.access.operand, header.position, header.length), operation.offered);
  return true;
}

bool Outbox::send_from_host(const AccessHeader& header, const View& operand, std::size_t operand_bytes) {
  if (operand.is_contiguous()) {
    return send_message(header, {operand.origin + header.position, operand_bytes});
  }
  std::optional<Reservation> room = lane_.try_reserve(peer_, sizeof(header), operand_bytes, operand_bytes);
  if (!room) {
    return false;
  }
  pack(operand, header.position, room->payload);
  lane_.commit(std::move(*room), kAccessHandler, bytes_of(header), operand_bytes);
  ++steps_;
  return true;
}

// One put or get for each run that is contiguous on both sides.
[[gnu::noinline]] bool Outbox::send_by_network(Operation& operation) {
  Operation::Details& details = operation.details;
  const Access& access = details.access;
  const bool is_put = access.effect.action == Action::kPut;
  RemoteMemory& memory = details.link->remote_memory();
  const View& local = is_put ? access.operand : access.result;
  Cursor here(local, details.position);
  Cursor there(access.target.in(details.link->remote_region()), details.position);
  while (here.remaining() != 0) {
    const std::span<std::byte> run = there.next_run(here.peek(here.remaining()).run_bytes);
    const Buffer buffer{here.next_run(run.size()).data(), run.size(), local.space};
    const auto address = reinterpret_cast<std::uint64_t>(run.data());
    ++details.open_parts;
    if (!(is_put ? memory.try_put(address, buffer, operation) : memory.try_get(buffer, address, operation))) {
      --details.open_parts;
      return false;
    }
    ++steps_;
    details.position += run.size();
  }
  return true;
}

void Outbox::on_answer(const AnswerHeader& header, Bytes payload) {
  if (header.ticket == kPaceTicket) [[unlikely]] {
    --paces_owed_;
    return;
  }
  Operation& operation = operations_[header.ticket];
  Operation::Details& details = operation.details;
  const bool is_access = details.kind == Operation::Kind::kByMessages;
  --details.open_answers;
  answers_owed_ -= is_access ? 1 : 0;
  if (header.code != Code::kOk) [[unlikely]] {
    operation.complete({header.code, std::string(text_of(payload))});
    return;
  }
  if (is_access && !details.access.result.on_host()) {
    unload(operation, header.position, payload);
    return;
  }
  if (is_access) {
    unpack_shared(details.access.result, header.position, payload);
  } else if (details.command.kind == Command::Kind::kKey) {
    details.link->take_key(header.position, text_of(payload));
  }
  operation.complete({});
}

// The answer counts as owed until it has landed, which bounds the copies.
void Outbox::unload(Operation& operation, std::size_t position, Bytes payload) {
  ++answers_owed_;
  const auto spare = std::find_if(unloadings_.begin(), unloadings_.end(),
                                  [](const Unloading& each) { return each.operation == nullptr; });
  Unloading& unloading = spare != unloadings_.end() ? *spare : unloadings_.emplace_back();
  unloading.operation = &operation;
  unloading.payload.assign(payload.begin(), payload.end());
  start_copy({operation.details.access.result, position}, {Buffer::host(unloading.payload)}, payload.size(),
             unloading);
}

void Outbox::on_offered_answer(const AnswerHeader& header, const Offer& offer) {
  Operation& operation = operations_[header.ticket];
  --operation.details.open_answers;
  --answers_owed_;
  const View result = part_of(operation.details.access.result, header.position, offer.size_bytes);
  lane_.accept(peer_, offer, result, operation);
}

// The queue fails as it drains, and the network fails its own transfers.
void Outbox::on_peer_lost() {
  const Status loss = lane_.peers()[peer_].loss;
  // By index: a completion may start an operation.
  for (std::size_t ticket = 0; ticket < operations_.size(); ++ticket) {
    Operation& operation = operations_[ticket];
    for (std::size_t left = std::exchange(operation.details.open_answers, 0); left != 0; --left) {
      operation.complete(loss);
    }
  }
}

}  // namespace weft::rma
