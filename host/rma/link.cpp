#include "host/rma/link.h"

#include <algorithm>

#include "host/base/flatten.h"

namespace weft::rma {
namespace {

// Shorter runs travel faster packed into messages.
constexpr std::size_t kLeastNetworkRunBytes = 4 * kKiB;
// A notice behind the network's put costs a round trip. In a message it costs nothing.
constexpr std::size_t kLeastNetworkNoticeBytes = 64 * kKiB;
// From here on, the round trip of an offer to another node costs less than the copies of messages.
constexpr std::size_t kLeastOfferedBytes = 512 * kKiB;

bool has_long_runs(const FlatLayout* layout) {
  return layout == nullptr ||
         std::all_of(layout->pieces().begin(), layout->pieces().end(),
                     [](const Piece& piece) { return piece.unit_bytes >= kLeastNetworkRunBytes; });
}

bool suits_network(const Access& access) {
  const Effect& effect = access.effect;
  if (effect.is_atomic() ||
      (effect.notice.kind != Notice::Kind::kNone && access.target.size_bytes < kLeastNetworkNoticeBytes)) {
    return false;
  }
  return has_long_runs(access.target.layout) && has_long_runs(access.operand.layout) &&
         has_long_runs(access.result.layout);
}

Protocol mapped_protocol_of(const Effect& effect) {
  if (effect.is_atomic()) {
    return Protocol::kAtomicMapped;
  }
  return effect.action == Action::kPut ? Protocol::kPutMapped : Protocol::kGetMapped;
}

Protocol protocol_of(const Effect& effect, bool by_network) {
  if (effect.action == Action::kPut) {
    return by_network ? Protocol::kPutNetwork : Protocol::kPutMessage;
  }
  if (effect.action == Action::kGet) {
    return by_network ? Protocol::kGetNetwork : Protocol::kGetMessage;
  }
  return Protocol::kAtomicMessage;
}

}  // namespace

Link::Link(Lane& lane, Outbox& outbox, const Ends& ends) : lane_(lane), outbox_(outbox), ends_(ends) {
  if (!ends.has_fixed_region || ends.is_mapped || lane.remote_access() == nullptr ||
      lane.is_neighbour(ends.peer)) {
    key_ = Key::kUnusable;
  }
}

Operation& Link::make(Operation::Kind kind) {
  Operation& operation = outbox_.make();
  operation.details.kind = kind;
  operation.details.link = this;
  operation.details.number = next_number_++;
  unfinished_.push_back(operation);
  return operation;
}

Operation& Link::make_command(Command command) {
  command.window = ends_.window;
  command.sender = ends_.own_rank;
  Operation& operation = make(Operation::Kind::kCommand);
  operation.details.command = command;
  return operation;
}

bool Link::takes_network(const Access& access) {
  if (key_ == Key::kUnusable || !suits_network(access)) {
    return false;
  }
  ask_for_key();
  return has_network_for(access.effect.action == Action::kPut ? access.operand : access.result);
}

void Link::ask_for_key() {
  if (key_ == Key::kNotAsked) {
    key_ = Key::kUnusable;  // until the answer comes
    outbox_.start(make_command({.kind = Command::Kind::kKey}));
  }
}

bool Link::has_network_for(const View& local) const {
  return key_ == Key::kUsable &&
         (local.on_host() || (local.is_contiguous() && remote_memory_->carries(local.buffer())));
}

// Small operands and results on the host travel faster inside messages.
bool Link::takes_offers(const Access& access) const {
  const std::size_t size_bytes = access.target.size_bytes;
  if (size_bytes >= kLeastOfferedBytes && !ends_.is_mapped && !access.effect.is_atomic() &&
      !lane_.is_neighbour(ends_.peer)) {
    return true;
  }
  if (access.is_on_host() && (ends_.is_on_host || size_bytes <= outbox_.part_bytes())) [[likely]] {
    return false;
  }
  // An update goes in parts, and only a contiguous view can be cut.
  const bool can_be_cut = access.operand.is_contiguous() && access.result.is_contiguous();
  return size_bytes != 0 && access.effect.action != Action::kCompareAndSwap &&
         (can_be_cut || !access.effect.is_atomic());
}

void Link::note_who_reports(const Access& access, const Completion* caller) {
  if (access.has_own_flush) {
    all_have_own_flushes_ |= is_settled() && !has_unconfirmed_network_puts_;
  } else if (caller == nullptr || !access.effect.has_result()) {
    all_have_own_flushes_ = false;
  }
}

WEFT_FLATTEN void Link::start(const Access& access, Completion* caller, std::uint64_t orderings) {
  note_who_reports(access, caller);
  const bool by_network = takes_network(access);
  lane_.observer().note(
      ends_.peer,
      ends_.is_mapped ? mapped_protocol_of(access.effect) : protocol_of(access.effect, by_network),
      access.target.size_bytes);

  // The target keeps messages in order by this count, which is enough while they are the only path.
  orderings_ = orderings;
  const bool must_wait =
      remote_memory_ != nullptr && std::exchange(flushed_orderings_, orderings) != orderings;
  if (must_wait) {
    start_flush();
  }
  if (!by_network) {
    if (must_wait || !try_send_whole(access, caller)) {
      start_access(Operation::Kind::kByMessages, access, caller, must_wait);
    }
  } else if (access.effect.notice.kind == Notice::Kind::kNone) {
    start_access(Operation::Kind::kByNetwork, access, caller, must_wait);
  } else {
    start_access(Operation::Kind::kByNetwork, access, nullptr, must_wait);
    flush_network();
    start_access(Operation::Kind::kByMessages, {.effect = access.effect}, caller, true);
  }
}

bool Link::try_send_whole(const Access& access, Completion* caller) {
  const std::size_t size_bytes = access.target.size_bytes;
  if (access.effect.action != Action::kPut || access.target.layout != nullptr ||
      !access.operand.is_contiguous() || !access.is_on_host()) {
    return false;
  }
  const AccessHeader header{.window = ends_.window,
                            .offset_bytes = access.target.offset_bytes,
                            .size_bytes = size_bytes,
                            .length = size_bytes,
                            .target_rank = ends_.target_rank,
                            .orderings = static_cast<std::uint32_t>(orderings_),
                            .effect = access.effect};
  if (!outbox_.try_send_whole(header, {access.operand.origin, size_bytes})) {
    return false;
  }
  ++next_number_;
  has_unconfirmed_messages_ = true;
  if (caller != nullptr) {
    caller->complete({});
  }
  return true;
}

void Link::start_access(Operation::Kind kind, const Access& access, Completion* caller,
                        bool waits_for_earlier) {
  Operation& operation = make(kind);
  Operation::Details& details = operation.details;
  details.waits_for_earlier = waits_for_earlier;
  details.by_offer = takes_offers(access);
  details.orderings = static_cast<std::uint32_t>(orderings_);
  details.caller = caller;
  details.access = access;
  details.layouts = {retain_layout(access.operand), retain_layout(access.result),
                     retain_layout(access.target.in(nullptr))};
  if (View& operand = details.access.operand;
      operand.on_host() && operand.is_contiguous() && operand.size <= operation.small_operand.size()) {
    copy_bytes(operation.small_operand.data(), operand.origin, operand.size);
    operand.origin = operation.small_operand.data();
  }
  if (!access.effect.has_result()) {
    (kind == Operation::Kind::kByNetwork ? has_unconfirmed_network_puts_ : has_unconfirmed_messages_) = true;
  }
  outbox_.start(operation);
}

void Link::flush_network() {
  if (std::exchange(has_unconfirmed_network_puts_, false)) {
    outbox_.start(make(Operation::Kind::kNetworkFlush));
  }
}

void Link::start_flush() {
  flush_network();
  if (std::exchange(has_unconfirmed_messages_, false)) {
    outbox_.start(make_command({.kind = Command::Kind::kFlush}));
  }
}

void Link::ask_for_lock(const Command& command, Completion& granted) {
  Operation& operation = make_command(command);
  operation.unlink();
  operation.details.caller = &granted;
  outbox_.start(operation);
}

void Link::send_after_all(const Command& command) {
  all_have_own_flushes_ = false;
  start_flush();
  Operation& operation = make_command(command);
  operation.details.waits_for_earlier = true;
  outbox_.start(operation);
}

void Link::note_failure(Status failure) {
  if (failure_.ok() && !all_have_own_flushes_) {
    failure_ = failure;
  }
  latest_failure_ = std::move(failure);
  failed_before_ = next_number_;
}

// Without a key that works, messages go on doing the job.
void Link::take_key(std::uint64_t address, std::string_view key) {
  if (key.empty()) {
    return;
  }
  if (Result<std::unique_ptr<RemoteMemory>> reached = lane_.remote_access()->reach(ends_.peer, key);
      reached.ok()) {
    remote_memory_ = std::move(*reached);
    remote_region_ = reinterpret_cast<const std::byte*>(address);
    key_ = Key::kUsable;
  }
}

void Link::forget_key() {
  key_ = Key::kUnusable;
  send_after_all({.kind = Command::Kind::kForget});
}

}  // namespace weft::rma
