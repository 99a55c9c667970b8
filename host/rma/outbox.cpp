#include "host/rma/outbox.h"

#include <algorithm>

#include "host/layout/cursor.h"
#include "host/layout/pack.h"
#include "host/layout/wire.h"
#include "host/rma/atomics.h"
#include "host/rma/link.h"

namespace weft::rma {

void Operation::complete(Status status) {
  if (!status.ok() && details.failure.ok()) [[unlikely]] {
    details.failure = std::move(status);
  }
  if (--details.open_parts == 0) {
    outbox.finish(*this);
  }
}

Outbox::Outbox(Lane& lane, Peer peer) : lane_(lane), peer_(peer), part_bytes_(lane.max_payload_bytes(peer)) {}

Operation& Outbox::make() {
  ++in_use_;
  if (spare_ == nullptr) {
    return operations_.emplace_back(*this, static_cast<std::uint32_t>(operations_.size()));
  }
  return *std::exchange(spare_, spare_->next);
}

void Outbox::start(Operation& operation) {
  operation.next = nullptr;
  (first_ == nullptr ? first_ : last_->next) = &operation;
  last_ = &operation;
  drain();
  if (first_ != nullptr && !linked()) {
    lane_.tasks().push_back(*this);
  }
}

void Outbox::finish(Operation& operation) {
  Operation::Details ended = std::exchange(operation.details, {});
  operation.unlink();
  operation.next = std::exchange(spare_, &operation);
  --in_use_;
  if (ended.caller != nullptr) {
    ended.caller->complete(std::move(ended.failure));
  } else if (!ended.failure.ok() && ended.link != nullptr) {
    ended.link->note_failure(std::move(ended.failure));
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

// An empty access still sends one part, for its notice.
bool Outbox::send_access(Operation& operation) {
  Operation::Details& details = operation.details;
  const Access& access = details.access;
  const Effect& effect = access.effect;
  const std::size_t size_bytes = access.target.size_bytes;
  const bool must_cut_at_elements = effect.is_atomic() && size_bytes > part_bytes_;
  const std::size_t step =
      part_bytes_ - (must_cut_at_elements ? part_bytes_ % element_bytes(effect.update) : 0);
  do {
    const AccessHeader header{
        .window = details.link->window(),
        .offset_bytes = access.target.offset_bytes,
        .size_bytes = size_bytes,
        .position = details.position,
        .length = static_cast<std::uint32_t>(std::min(step, size_bytes - details.position)),
        .target_rank = details.link->target_rank(),
        .layout_slot = details.layout_slot.value_or(kNoLayout),
        .ticket = operation.ticket,
        .effect = effect};
    if ((effect.has_result() && answers_owed_ >= kMostAnswersOwed) ||
        !send_part(header, access.operand, effect.operand_bytes(header.length))) {
      return false;
    }
    if (effect.has_result()) {
      ++answers_owed_;
      expect_answer(operation);
    }
    details.position += header.length;
  } while (details.position < size_bytes);
  return true;
}

bool Outbox::send_part(const AccessHeader& header, const View& operand, std::size_t operand_bytes) {
  if (operand_bytes == 0) {
    return send_message({kAccessHandler, bytes_of(header)});
  }
  if (operand.is_contiguous()) {
    return send_message(
        {kAccessHandler, bytes_of(header), {operand.origin + header.position, operand_bytes}});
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
bool Outbox::send_by_network(Operation& operation) {
  Operation::Details& details = operation.details;
  const Access& access = details.access;
  const bool is_put = access.effect.action == Action::kPut;
  RemoteMemory& memory = details.link->remote_memory();
  Cursor here(is_put ? access.operand : access.result, details.position);
  Cursor there(access.target.in(details.link->remote_region()), details.position);
  while (here.remaining() != 0) {
    const std::span<std::byte> run = there.next_run(here.peek(here.remaining()).run_bytes);
    const Buffer buffer{here.next_run(run.size()).data(), run.size()};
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
  Operation& operation = operations_[header.ticket];
  Operation::Details& details = operation.details;
  const bool is_access = details.kind == Operation::Kind::kByMessages;
  --details.open_answers;
  answers_owed_ -= is_access ? 1 : 0;
  if (header.code != Code::kOk) [[unlikely]] {
    operation.complete({header.code, std::string(text_of(payload))});
    return;
  }
  if (is_access) {
    unpack(details.access.result, header.position, payload);
  } else if (details.command.kind == Command::Kind::kKey) {
    details.link->take_key(header.position, text_of(payload));
  }
  operation.complete({});
}

// The queue fails as it drains, and the network fails its own transfers.
void Outbox::on_peer_lost() {
  const Status loss = lane_.peers()[peer_].loss;
  answers_owed_ = 0;
  // By index: a completion may start an operation.
  for (std::size_t ticket = 0; ticket < operations_.size(); ++ticket) {
    Operation& operation = operations_[ticket];
    for (std::size_t left = std::exchange(operation.details.open_answers, 0); left != 0; --left) {
      operation.complete(loss);
    }
  }
}

}  // namespace weft::rma
