#include "host/rma/responder.h"

#include <algorithm>

#include "host/base/flatten.h"
#include "host/layout/pack.h"
#include "host/rma/atomics.h"
#include "host/rma/core.h"
#include "host/rma/service.h"

namespace weft::rma {
namespace {

// Whether a part agrees with itself. Only a fault in Weft or in the network makes one that does not.
Status check_part(const AccessHeader& header, std::size_t operand_bytes, std::size_t most_payload_bytes) {
  const Effect& effect = header.effect;
  const bool is_swap = effect.action == Action::kCompareAndSwap;
  const bool must_be_whole = is_swap || (header.by_offer && !effect.is_atomic());
  const bool is_too_long = (!header.by_offer && header.length > most_payload_bytes) ||
                           (effect.is_atomic() && header.length > kMostUpdateBytes);
  if (effect.action > Action::kCompareAndSwap || (is_swap && header.layout_slot != kNoLayout) ||
      (must_be_whole && header.length != header.size_bytes) || is_too_long ||
      header.position > header.size_bytes || header.length > header.size_bytes - header.position ||
      operand_bytes != effect.operand_bytes(header.length)) {
    return error(Code::kInvalidArgument, "the request is malformed");
  }
  return effect.is_atomic() ? check_atomic(effect, header.length) : Status();
}

}  // namespace

Responder::Responder(Service& service) : service_(service), lane_(service.lane()) {}

Responder::Origin& Responder::origin_of(Peer source) {
  if (index_of(source) >= origins_.size()) {
    origins_.resize(index_of(source) + 1);
  }
  std::unique_ptr<Origin>& origin = origins_[index_of(source)];
  if (origin == nullptr) {
    origin = std::make_unique<Origin>(lane_, source);
  }
  return *origin;
}

void Responder::answer(Peer source, std::uint64_t ticket, std::uint64_t position, Bytes payload) {
  const AnswerHeader header{static_cast<std::uint32_t>(ticket), Code::kOk, position};
  lane_.post(source, {kAnswerHandler, bytes_of(header), payload});
}

void Responder::answer(Peer source, std::uint64_t ticket, const Status& outcome) {
  const AnswerHeader header{static_cast<std::uint32_t>(ticket), outcome.code()};
  const std::string_view text = outcome.message().substr(0, kMinPayloadLimitBytes);
  lane_.post(source, {kAnswerHandler, bytes_of(header), bytes_of_text(text)});
}

// A layout that is not valid leaves its slot empty, so the accesses that name it are refused.
void Responder::on_layout(Peer source, const LayoutHeader& header, Bytes payload) {
  Origin& origin = origin_of(source);
  origin.partial_layout.insert(origin.partial_layout.end(), payload.begin(), payload.end());
  if (header.is_last != 0) {
    std::ignore = origin.layouts.store(header.slot, std::exchange(origin.partial_layout, {}));
    ++layouts_received_;
  }
}

WEFT_FLATTEN void Responder::on_access(Peer source, const AccessHeader& header, Bytes payload,
                                       const Offer* offer) {
  Origin& origin = origin_of(source);
  Site site;
  if (header.position == 0 || origin.refusal.ok()) {
    origin.refusal = admit(source, header, offer != nullptr ? offer->size_bytes : payload.size(), site);
  }
  if (!origin.refusal.ok()) [[unlikely]] {
    report(source, header, origin.refusal);
    if (offer != nullptr) {
      lane_.decline(source, *offer);
    }
  } else if (site.domain == nullptr && !header.by_offer && origin.backlog.empty()) [[likely]] {
    act(source, header, payload, site);
  } else {
    backlog_to_add_to(origin).add(header, site, payload, offer);
  }
}

Status Responder::admit(Peer source, const AccessHeader& header, std::size_t operand_bytes, Site& site) {
  Core* core = service_.find(header.window);
  if (core == nullptr) {
    return closed_by_target();
  }
  // This process may be acting on a neighbour's region, which it maps.
  const int rank = source == PeerTable::self() ? header.target_rank : core->rank();
  Region& region = core->region(rank);
  if (region.is_closed()) {
    return closed_by_target();
  }
  WEFT_TRY(check_part(header, operand_bytes, lane_.max_payload_bytes(source)));
  Footprint footprint{header.offset_bytes, header.size_bytes};
  if (header.layout_slot != kNoLayout) {
    Result<LayoutPtr> layout = origin_of(source).layouts.find(header.layout_slot);
    WEFT_TRY(layout.status());
    footprint.layout = layout->get();
  }
  if (header.effect.notice.kind != Notice::Kind::kNone) {
    WEFT_TRY(core->check_signal(header.effect.notice.signal));
  }
  // The first part answers for the whole, so that an access is refused before it has touched anything.
  Result<Domain*> domain = core->locate(rank, footprint, header.position,
                                        header.position == 0 ? header.size_bytes : header.length);
  WEFT_TRY(domain.status());
  site = {core, &region, *domain, footprint.in(region.memory, space_of(*domain))};
  return {};
}

[[gnu::noinline]] void Responder::report(Peer source, const AccessHeader& header, const Status& failure) {
  Status told = failure.within(describe(header.effect.action, header.target_rank));
  if (header.effect.has_result()) {
    answer(source, header.ticket, told);
  } else {
    origin_of(source).unreported_failures.try_emplace(header.window, std::move(told));
  }
}

Backlog& Responder::backlog_to_add_to(Origin& origin) {
  if (origin.backlog.empty()) {
    backlogs_.push_back(&origin.backlog);
    stay_in(lane_.tasks());
  }
  return origin.backlog;
}

void Responder::give_notice(Peer source, const AccessHeader& header, Region& region) {
  if (header.effect.notice.kind != Notice::Kind::kNone && header.is_last() &&
      !origin_of(source).spoilt_windows.contains(header.window)) {
    region.give(header.effect.notice);
  }
}

void Responder::on_ended(Peer source, const DeferredPart& part) {
  const AccessHeader& header = part.header();
  if (part.outcome().ok()) {
    give_notice(source, header, part.region());
    return;
  }
  if (!header.effect.has_result()) {
    origin_of(source).spoilt_windows.insert(header.window);
  }
  if (!part.has_answered()) {
    report(source, header, part.outcome());
  }
}

void Responder::on_reached(Peer source, const Command& command) {
  if (command.kind == Command::Kind::kPace) {
    answer(source, command.ticket, Status());
    return;
  }
  Origin& origin = origin_of(source);
  if (origin.spoilt_windows.empty() && origin.unreported_failures.empty()) [[likely]] {
    answer(source, command.ticket, 0, {});
    return;
  }
  origin.spoilt_windows.erase(command.window);
  auto failure = origin.unreported_failures.extract(command.window);
  answer(source, command.ticket, failure ? failure.mapped() : Status());
}

void Responder::act(Peer source, const AccessHeader& header, Bytes payload, const Site& site) {
  const Effect& effect = header.effect;
  const View& target = site.target;
  if (effect.action == Action::kPut) {
    unpack_shared(target, header.position, payload);
    give_notice(source, header, *site.region);
    return;
  }
  if (effect.action == Action::kGet && target.is_contiguous()) {
    answer(source, header.ticket, header.position, {target.origin + header.position, header.length});
    return;
  }
  result_.resize(std::max<std::size_t>(result_.size(), header.length));
  const std::span<std::byte> result(result_.data(), header.length);
  if (effect.action == Action::kGet) {
    pack(target, header.position, result);
  } else {
    std::byte* previous = effect.has_result() ? result.data() : nullptr;
    apply_atomically(*site.region->control, effect, target,
                     {header.position, header.length, payload.data(), previous});
  }
  if (effect.has_result()) {
    answer(source, header.ticket, header.position, result);
  }
}

void Responder::on_command(Peer source, const Command& command) {
  if (command.kind == Command::Kind::kFlush || command.kind == Command::Kind::kPace) {
    Backlog& backlog = origin_of(source).backlog;
    backlog.empty() ? on_reached(source, command) : backlog.add(command);
  } else if (command.kind == Command::Kind::kLock) {
    if (Waiter waiter{source, command, {command.sender, command.role, command.passes_queue}};
        !try_to_grant(waiter)) {
      waiters_.push_back(waiter);
      stay_in(lane_.tasks());
    }
  } else if (Core* core = service_.find(command.window)) {
    on_command(source, command, *core);
  } else if (command.kind == Command::Kind::kKey) {
    answer(source, command.ticket, Status());
  } else if (command.kind == Command::Kind::kClosed) {
    const Command forget{.kind = Command::Kind::kForget, .window = command.window};
    lane_.post(source, {kCommandHandler, bytes_of(forget)});
  } else if (command.kind == Command::Kind::kWatch) {
    service_.report_gone(source, command.window, static_cast<int>(command.ticket));
  }
}

void Responder::on_command(Peer source, const Command& command, Core& core) {
  switch (command.kind) {
    case Command::Kind::kKey:
      return answer(source, command.ticket, reinterpret_cast<std::uint64_t>(core.own().memory),
                    bytes_of_text(core.is_closed() ? std::string() : core.give_key(source)));
    case Command::Kind::kUnlock:
      return core.release_mapped(core.rank(), command.lock, command.sender);
    case Command::Kind::kForget:
      return core.on_key_forgotten(source);
    case Command::Kind::kClosed:
      return core.region(command.sender).link->forget_key();
    case Command::Kind::kPost:
      ++core.region(command.sender).posts;
      return;
    case Command::Kind::kComplete:
      ++core.region(command.sender).completes;
      return;
    case Command::Kind::kWatch:
      return core.on_watch(command.sender);
    case Command::Kind::kGone:
      core.region(command.sender).is_gone = true;
      return;
    default:
      return;
  }
}

bool Responder::try_to_grant(Waiter& waiter) {
  Core* core = service_.find_open(waiter.command.window);
  const std::optional<Status> outcome =
      core == nullptr ? closed_by_target() : core->poll(core->rank(), waiter.command.lock, waiter.claim);
  if (outcome) {
    answer(waiter.source, waiter.command.ticket, *outcome);
  }
  return outcome.has_value();
}

// The waiters are in the order of their tickets, so one pass admits a whole run of readers.
bool Responder::grant_locks() {
  return waiters_.remove_if([&](Waiter& waiter) { return try_to_grant(waiter); }) != 0;
}

bool Responder::advance() {
  bool happened = grant_locks();
  for (Backlog* backlog : backlogs_) {
    happened |= backlog->advance(*this);
  }
  // They take turns at being the first to ask for scratch.
  if (backlogs_.size() > 1) {
    std::rotate(backlogs_.begin(), backlogs_.begin() + 1, backlogs_.end());
  }
  std::erase_if(backlogs_, [](const Backlog* backlog) { return backlog->empty(); });
  if (waiters_.empty() && backlogs_.empty()) {
    unlink();
  }
  return happened;
}

// Its waiters stay until their locks, which know of the loss, decide on them.
void Responder::on_peer_lost(Peer peer) {
  if (index_of(peer) < origins_.size() && origins_[index_of(peer)] != nullptr) {
    origins_[index_of(peer)]->partial_layout = std::vector<std::byte>();
    origins_[index_of(peer)]->unreported_failures.clear();
  }
}

}  // namespace weft::rma
