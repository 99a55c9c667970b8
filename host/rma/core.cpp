#include "host/rma/core.h"

#include <algorithm>

#include "host/messaging/departures.h"
#include "host/rma/service.h"
#include "host/rma/waiting.h"

namespace weft::rma {

Core::Core(Service& service, WindowId id, Parts parts)
    : service_(service), lane_(service.lane()), id_(id), parts_(std::move(parts)) {
  for (Region& each : parts_.regions) {
    each.is_plain = each.control != nullptr && each.is_on_host;
  }
}

Status Core::no_such_rank(int rank) const {
  return error(Code::kInvalidArgument, "rank ", rank, " is not among the window's ", size(), " ranks");
}

Status Core::check_signal(std::uint32_t signal) const {
  if (signal >= parts_.signal_count) {
    return error(Code::kOutOfRange, "signal ", signal, " is not among the window's ", parts_.signal_count,
                 " signals");
  }
  return {};
}

Result<Domain*> Core::locate(int rank, const Footprint& footprint, std::size_t position, std::size_t length) {
  if (is_dynamic()) {
    return rank == this->rank() ? attachments_.check(footprint, position, length) : nullptr;
  }
  WEFT_TRY(check_within(footprint, region(rank).size_bytes));
  return region(rank).domain;
}

void Core::finish_serving() {
  const std::uint64_t end = visits_begun_;
  await(lane_, "the end of accesses to a window",
        [&] { return !is_serving() || visits_.first()->number >= end; });
}

Link& Core::link(int rank) {
  Region& there = region(rank);
  if (there.link == nullptr) [[unlikely]] {
    const bool is_mapped = there.control != nullptr;
    const Link::Ends ends{id_, this->rank(), rank, peer(rank), !is_dynamic(), is_mapped, there.is_on_host};
    there.link =
        &links_.emplace_back(lane_, service_.outbox(is_mapped ? PeerTable::self() : ends.peer), ends);
    there.is_plain = false;
    if (is_mapped) {
      lane_.need_service_thread();  // a signal must not wait for this rank's next call
    }
  }
  return *there.link;
}

void Core::ring_doorbells() {
  for (const Region& each : parts_.regions) {
    if (each.doorbell) {
      each.doorbell->ring();
    }
  }
}

void Core::announce(int rank, Command::Kind kind) {
  const Command command{.kind = kind, .sender = this->rank(), .window = id_};
  lane_.post(peer(rank), {kCommandHandler, bytes_of(command)});
}

std::string Core::give_key(Peer origin) {
  if (exposure_ == nullptr && lane_.remote_access() != nullptr) {
    if (auto exposed = lane_.remote_access()->expose(own().buffer()); exposed.ok()) {
      exposure_ = std::move(*exposed);
    }
  }
  std::string key = exposure_ == nullptr ? "" : exposure_->key();
  if (key.empty() || key.size() > lane_.max_payload_bytes(origin)) {
    return "";
  }
  key_holders_.push_back(origin);
  return key;
}

void Core::on_peer_lost(Peer peer) {
  const std::optional<int> lost_rank = parts_.group->rank_of(peer);
  if (!lost_rank) {
    return;
  }
  on_key_forgotten(peer);
  for (const Region& each : parts_.regions) {
    if (each.control != nullptr) {
      each.control->region_lock.note_loss(*lost_rank);
      each.control->gate.note_loss(*lost_rank);
    }
  }
  ring_doorbells();
}

bool Core::knows_to_be_gone(int rank) {
  if (!std::exchange(region(rank).is_watched, true)) {
    const Command watch{.kind = Command::Kind::kWatch,
                        .sender = this->rank(),
                        .window = id_,
                        .ticket = static_cast<std::uint64_t>(rank)};
    lane_.post(peer(rank), {kCommandHandler, bytes_of(watch)});
  }
  return region(rank).is_gone;
}

Status Core::absence(int rank) {
  if (closed_) {
    return error(Code::kMisuse, "another thread has freed the window or finalized");
  }
  WEFT_TRY(source_obstacle(lane_, *group(), rank));
  if (rank != kAnySource) {
    return rank != this->rank() && knows_to_be_gone(rank)
               ? error(Code::kMisuse, "rank ", rank, " has destroyed its part of the window")
               : Status();
  }
  // Watches only the first that is left.
  for (int other = 0; other < size(); ++other) {
    if (other != this->rank() && lane_.peers().departure(peer(other)).ok() && !knows_to_be_gone(other)) {
      return {};
    }
  }
  return size() == 1 ? Status()
                     : error(Code::kMisuse, "every other rank has destroyed its part of the window");
}

void Core::on_watch(int watcher) {
  if (is_gone()) {
    service_.report_gone(peer(watcher), id_, rank());
  } else {
    region(watcher).watches = true;
  }
}

void Core::forget_others() {
  key_holders_.clear();
  for (Region& each : parts_.regions) {
    each.watches = false;
  }
}

void Core::close() {
  if (std::exchange(closed_, true)) {
    return;
  }
  own().control->closed.store(true, std::memory_order_relaxed);
  // Their remote memory must not go with puts that nobody will flush.
  for (std::size_t index = 0; index < links_.size(); ++index) {
    links_[index].start_flush();
  }
  ring_doorbells();
  const Command closed{.kind = Command::Kind::kClosed, .sender = rank(), .window = id_};
  for (const Peer holder : std::vector(key_holders_)) {
    lane_.post(holder, {kCommandHandler, bytes_of(closed)});
  }
  lane_.tasks().push_back(*this);
  advance();
}

// The gate guards accesses to every rank, so it is not enough that each unlock follows those of its own link.
bool Core::advance() {
  if (!links_are_idle() || is_serving()) {
    return false;
  }
  unlink();
  while (!held_locks_.empty()) {
    release(held_locks_.back().rank, held_locks_.back().name);
  }
  for (int other = 0; other < size(); ++other) {
    if (region(other).watches) {
      service_.report_gone(peer(other), id_, rank());
    }
  }
  return true;
}

bool Core::links_are_idle() const {
  return std::all_of(links_.begin(), links_.end(), [](const Link& each) { return each.is_idle(); });
}

bool Core::is_quiet() const {
  return is_gone() && key_holders_.empty() && pin_.use_count() == 1 && !is_serving() && links_are_idle();
}

}  // namespace weft::rma
