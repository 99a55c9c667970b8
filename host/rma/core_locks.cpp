#include <algorithm>

#include "host/rma/core.h"
#include "host/rma/service.h"
#include "host/rma/waiting.h"

namespace weft::rma {

std::optional<Status> Core::poll(int rank, LockName name, Claim& claim) {
  Control& control = *region(rank).control;
  if (control.closed.load(std::memory_order_relaxed)) {
    return closed_by_target();
  }
  switch (control.lock(name).poll(claim)) {
    case FairLock::Outcome::kGranted:
      if (claim.role != Role::kAlone && control.lock(name).has_waiters()) {
        ring_doorbells();  // the next in the queue may share it
      }
      return Status();
    case FairLock::Outcome::kHopeless:
      return error(Code::kPeerDied, lane_.peers().name(peer(control.lock(name).lost_rank())),
                   " has died while it held the lock or waited for it");
    default:
      return std::nullopt;
  }
}

Status Core::acquire(int rank, LockName name, Role role) {
  if (lane_.saw_departure()) {
    WEFT_TRY(lane_.peers().departure(peer(rank)));
  }
  // Those in the gate's queue may be waiting for the very lock that this rank holds.
  const bool passes_queue = name == LockName::kGate && !held_locks_.empty();
  std::optional<Status> outcome;
  if (region(rank).control != nullptr) {
    Claim claim{this->rank(), role, passes_queue};
    const auto is_decided = [&] {
      if (!outcome) {
        outcome = poll(rank, name, claim);
      }
      return outcome.has_value();
    };
    WEFT_TRY(
        await(lane_, {"a lock", peer(rank)}, is_decided, [&] { return lane_.peers().death(peer(rank)); }));
    service_.grant_locks();
  } else {
    Completion granted;
    link(rank).ask_for_lock({Command::Kind::kLock, name, role, passes_queue}, granted);
    await(lane_, {"a lock", peer(rank)}, [&] { return granted.done(); });
    outcome = granted.status();
  }
  if (outcome->ok()) {
    held_locks_.push_back({rank, name});
  }
  return *outcome;
}

void Core::release(int rank, LockName name) {
  const auto held = std::find(held_locks_.rbegin(), held_locks_.rend(), HeldLock{rank, name});
  if (held == held_locks_.rend()) {
    return;  // close() has been here first
  }
  held_locks_.erase(std::next(held).base());
  if (region(rank).control != nullptr) {
    release_mapped(rank, name, this->rank());
  } else {
    link(rank).send_after_all({.kind = Command::Kind::kUnlock, .lock = name});
  }
}

void Core::release_mapped(int rank, LockName name, int holder) {
  if (region(rank).control->lock(name).release(holder)) {
    service_.grant_locks();
    ring_doorbells();
  }
}

}  // namespace weft::rma
