// A team's calls but for its collectives: notify, fence and quiet.

#pragma once

#include "weft/device/signals.cuh"

namespace weft::device {
namespace detail {

// Orders or completes the requests that have tickets, by a kFence or a kQuiet. One lane acts for those that
// are here with it, and waits for a quiet if any of them wants one.
__device__ __noinline__ inline bool settle_queue(Endpoint* endpoint, Call call, bool completes) {
  const Lanes lanes(endpoint);
  completes = lanes.any(completes);
  lanes.sync();
  bool is_ok = true;
  if (lanes.thread_rank() == 0 &&
      load_relaxed(&endpoint->next_ticket) > load_acquire(&endpoint->known_quiet)) {
    const u64 head = head_of(call, 0, 0) | operation(completes ? Kind::kQuiet : Kind::kFence, 0, completes);
    const Reply reply = request(endpoint, head, 0, 0, 0);
    is_ok = reply.is_ok;
    if (is_ok && completes) {
      raise_and_release_to_gpu(&endpoint->known_quiet, reply.value + 1);
    }
  }
  lanes.sync();
  return !lanes.any(!is_ok);
}

// The fences are for the direct path. Every thread makes them, because its later store releases only what
// came before a fence of its own.
template <class Group>
__device__ __forceinline__ bool settle(const Group& group, Endpoint* endpoint, Call call, bool completes) {
  group.sync();
  const u32 routes = load_relaxed(&endpoint->routes);
  const bool has_queued = load_relaxed(&endpoint->next_ticket) != 0;  // messages do, on any route
  bool is_ok = !has_failed(endpoint);
  fence_sequentially();
  completes = completes || (routes & abi::kSomeMixed) != 0;
  if (has_queued && rank_in(group) == 0) {
    is_ok = settle_queue(endpoint, call, completes) && is_ok;
  }
  is_ok = agree(group, endpoint, is_ok);
  if (has_queued && completes) {
    fence_system();  // for what the queue has delivered
  }
  return is_ok;
}

template <class Group>
__device__ __forceinline__ bool quiet(const Group& group, Endpoint* endpoint, Call call) {
  return settle(group, endpoint, call, true);
}

}  // namespace detail

__device__ inline bool Team::notify(Rank target, Signal::Change change) const {
  detail::Objection objection;
  if (!objection.check_version(handle_) || !objection.check_rank(handle_, target.value) ||
      !objection.check_change(handle_, change)) {
    return objection.report(handle_, detail::Call::kSignal, target.value);
  }
  return change.kind == abi::Change::kNone ||
         detail::change_signal(handle_.endpoint, detail::Call::kSignal, target.value, change);
}

template <class Group>
__device__ __forceinline__ bool Team::fence(const Group& group) const {
  return detail::check_team(handle_, detail::Call::kFence) &&
         detail::settle(group, handle_.endpoint, detail::Call::kFence, false);
}

template <class Group>
__device__ __forceinline__ bool Team::quiet(const Group& group) const {
  return detail::check_team(handle_, detail::Call::kQuiet) &&
         detail::quiet(group, handle_.endpoint, detail::Call::kQuiet);
}

__device__ inline bool Team::fence() const {
  return fence(detail::Alone{});
}

__device__ inline bool Team::quiet() const {
  return quiet(detail::Alone{});
}

__device__ inline bool Team::has_failed() const {
  return !detail::check_team(handle_, detail::Call::kWaitForSignals) ||
         detail::has_failed(handle_.endpoint) || detail::load_relaxed(&handle_.endpoint->board->aborted) != 0;
}

}  // namespace weft::device
