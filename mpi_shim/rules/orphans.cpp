#include "mpi_shim/rules/orphans.h"

#include <algorithm>

#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

// False, with nothing changed, for an operation that is still under way.
bool close_if_done(RequestHandle handle) {
  Operation& operation = process().requests[handle];
  if (!operation.is_idle()) {
    if (!operation.done()) {
      return false;
    }
    // No call is left that could return this error. A death is reported once, for the whole job.
    if (const Status outcome = operation.outcome(); !outcome.ok() && outcome.code() != Code::kPeerDied) {
      report(concat("rank ", process().instance->world().rank(),
                    ": a request failed after MPI_Request_free or MPI_Bsend: ", outcome.message()));
    }
  }
  close_request(handle, operation);
  return true;
}

SendRequest* outgoing_of(Operation& operation) {
  if (operation.activity != nullptr) {
    return operation.is_idle() ? nullptr : operation.activity->outgoing();
  }
  return operation.request == &operation.send ? &operation.send : nullptr;
}

}  // namespace

void Orphans::adopt(RequestHandle handle) {
  if (close_if_done(handle)) {
    return;
  }
  process().requests.revoke(handle);
  handles_.push_back(handle);
  if (handles_.size() >= next_sweep_) {
    sweep();
  }
}

Operation* Orphans::find(RequestHandle handle) const {
  const bool is_orphan = std::find(handles_.begin(), handles_.end(), handle) != handles_.end();
  return is_orphan ? &process().requests[handle] : nullptr;
}

void Orphans::finish_on(CommHandle comm) {
  const auto is_under_way = [comm](RequestHandle handle) {
    const Operation& operation = process().requests[handle];
    return operation.comm == comm && !operation.is_idle() && !operation.done();
  };
  // Other threads adopt and sweep while this one waits, so the operation is out of their reach meanwhile.
  for (auto found = std::ranges::find_if(handles_, is_under_way); found != handles_.end();
       found = std::ranges::find_if(handles_, is_under_way)) {
    const RequestHandle handle = *found;
    handles_.erase(found);
    while (Request* pending = process().requests[handle].pending()) {
      block_on(*pending);
    }
    close_if_done(handle);
  }
}

void Orphans::finish_sends() {
  for (const RequestHandle handle : handles_) {
    if (SendRequest* send = outgoing_of(process().requests[handle])) {
      block_on(*send);
    }
  }
  sweep();
}

std::vector<ReceiveRequest*> Orphans::pending_receives() const {
  std::vector<ReceiveRequest*> receives;
  for (const RequestHandle handle : handles_) {
    if (auto* receive = dynamic_cast<ReceiveRequest*>(process().requests[handle].pending())) {
      receives.push_back(receive);
    }
  }
  return receives;
}

void Orphans::sweep() {
  std::erase_if(handles_, close_if_done);
  // Doubling keeps the cost of each request constant, however many orphans stay pending.
  next_sweep_ = 2 * handles_.size() + 1;
}

}  // namespace weft::mpi
