// Requests to the proxy; abi.h has the protocol.
//
// The lanes of a warp that come here together take their tickets with one atomic, and go through one loop.
// In each round those that have room write their requests, and those that have answers release them. So no
// lane that holds up the ring ever waits for one that needs room.

#pragma once

#include "weft/device/waiting.cuh"

namespace weft::device::detail {

using abi::Kind;

// A request but for its cells and its valid bits.
struct Draft {
  u64 head = 0;
  u64 offset = 0;
  u64 first = 0;
  u64 second = 0;
};

// A draft's head also has the call, for a report. It is not sent.
constexpr int kCallShift = abi::kCellsShift;
constexpr u64 kCallMask = 0xffULL << kCallShift;

__device__ __forceinline__ u64 head_of(Call call, int rank, u32 object) {
  return static_cast<u64>(call) << kCallShift | static_cast<u64>(rank) << abi::kRankShift |
         static_cast<u64>(object) << abi::kObjectShift;
}

__device__ __forceinline__ u64 operation(Kind kind, u32 detail = 0, bool holds = false) {
  return static_cast<u64>(kind) | detail << abi::kDetailShift | (holds ? abi::kHolds : 0);
}

__device__ __forceinline__ Kind kind_of(u64 head) {
  return static_cast<Kind>(head & ((1U << abi::kDetailShift) - 1));
}

__device__ __forceinline__ u32 cells_for(u32 payload_bytes) {
  return payload_bytes == 0 ? 1 : (payload_bytes + abi::kCellBytes - 1) / abi::kCellBytes;
}

__device__ __forceinline__ Failure failure_of(u64 head, u64 offset, Verdict verdict) {
  Failure failure{cause_of(verdict), static_cast<Call>((head & kCallMask) >> kCallShift)};
  const Kind kind = kind_of(head);
  if (kind != Kind::kFence && kind != Kind::kQuiet) {
    failure.rank = static_cast<int>(head >> abi::kRankShift & 0xffffff);
    failure.window = static_cast<u16>(head >> abi::kObjectShift);
    failure.index = kind == Kind::kPutValueAndSignal ? offset % (1ULL << abi::kSignalIndexShift) : offset;
  }
  return failure;
}

// Gives this lane's first ticket. A lane that only helps takes no cells.
__device__ __forceinline__ u64 take_tickets(const Lanes& lanes, Endpoint* endpoint, u32 cells) {
  u32 before = 0;
  u32 total = 0;
#pragma unroll 1
  for (u32 bit = 0; lanes.any(cells >> bit != 0); ++bit) {
    const u32 ballot = lanes.ballot((cells >> bit & 1) != 0);
    before += Lanes::count_before(ballot) << bit;
    total += __popc(ballot) << bit;
  }
  // The tickets come after those of all that any of the lanes has synchronised with, and before later ones.
  lanes.sync();
  u64 first = 0;
  if (lanes.thread_rank() == 0 && total != 0) {
    first = atomicAdd(known_global(&endpoint->next_ticket), static_cast<u64>(total));
  }
  lanes.sync();
  return lanes.value_of_first(first) + before;
}

// Of all the requests that seem to have no room, only the first asks the host.
__device__ __forceinline__ bool has_room(Endpoint* endpoint, u64 ticket, u32 cells) {
  const u64 known = load_acquire(&endpoint->known_freed);
  u64 end = known + endpoint->cell_count;
  if (ticket <= end && ticket + cells > end) {
    const u64 freed = load_acquire(&endpoint->board->freed);
    if (freed > known) {
      raise_and_release_to_gpu(&endpoint->known_freed, freed);
      end = freed + endpoint->cell_count;
    }
  }
  return ticket + cells <= end;
}

__device__ __forceinline__ void publish(abi::Request* request, const Draft& draft, u32 cells) {
  const u64 head = (draft.head & ~kCallMask) | static_cast<u64>(cells) << abi::kCellsShift;
  const u64 top_bits = ((draft.first & abi::kValid) != 0 ? abi::kFirstTopBit : 0) |
                       ((draft.second & abi::kValid) != 0 ? abi::kSecondTopBit : 0);
  store_pair_relaxed(&request->first, draft.first | abi::kValid, draft.second | abi::kValid);
  store_pair_relaxed(&request->head, head | abi::kValid, draft.offset | top_bits | abi::kValid);
}

// One lane's request, in a round of the loop.
struct Round {
  __device__ __forceinline__ u32 cell() const {
    u32 low_half = static_cast<u32>(ticket);
    detail::forget(low_half);
    return low_half & (endpoint->cell_count - 1);
  }
  __device__ __forceinline__ u8* payload() const { return endpoint->payload + u64{cell()} * abi::kCellBytes; }
  __device__ __forceinline__ abi::Answer* answer() const { return endpoint->answers + cell(); }

  template <class Job>
  __device__ __forceinline__ void forget(Job& job) {
    job.forget();
    detail::forget(ticket);
  }

  Endpoint* endpoint;
  Lanes lanes;
  u64 ticket;
  bool writes = false;  // it has room now
  bool reads = false;   // it has its answer now
};

// Sees the lanes' requests through, and gives them all the same result. A job has
//
//   head      and offset, as in its draft
//   cells()   0 if the lane only helps
//   draft()
//   serve()   which all lanes call in each round: it fills and releases the cells, or takes the answer
//   forget()  so that no more than the job's own words stay in registers
//
// A kernel needs the registers of its deepest chain of calls, and the executor is at the end of this one.
template <class Job>
__device__ __forceinline__ bool issue(const Lanes& lanes, Endpoint* endpoint, Job& job) {
  enum class Needs { kRoom, kAnswer, kNothing };

  const bool was_over = has_failed(endpoint);
  Round round{endpoint, lanes, take_tickets(lanes, endpoint, job.cells())};
  if (lanes.any(was_over)) {
    return false;
  }
  Needs needs = job.cells() != 0 ? Needs::kRoom : Needs::kNothing;
  Waiter waiter(endpoint);
  while (true) {
    round.forget(job);
    round.writes = needs == Needs::kRoom && has_room(endpoint, round.ticket, job.cells());
    round.reads = needs == Needs::kAnswer && load_acquire(&round.answer()->ready) == round.ticket + 1;
    const bool has_moved = lanes.any(round.writes || round.reads);
    if (has_moved) {
      job.serve(round);
      round.forget(job);
    }
    if (round.writes) {
      publish(endpoint->requests + round.cell(), job.draft(), job.cells());
      needs = (job.head & abi::kHolds) != 0 ? Needs::kAnswer : Needs::kNothing;
    } else if (round.reads) {
      store_release(&round.answer()->released, round.ticket + 1);
      needs = Needs::kNothing;
    }
    if (!lanes.any(needs != Needs::kNothing)) {
      return true;
    }
    const bool polls_host = lanes.any(needs == Needs::kAnswer);
    Verdict verdict = Verdict::kGoOn;
    if (!has_moved && lanes.thread_rank() == 0) {
      verdict = waiter.pause(polls_host ? Waiter::kPinnedMemoryNs : 8 * Waiter::kDeviceMemoryNs);
    }
    verdict = static_cast<Verdict>(lanes.value_of_first(static_cast<u32>(verdict)));
    if (verdict != Verdict::kGoOn) {
      if (needs != Needs::kNothing) {
        fail(endpoint, failure_of(job.head, job.offset, verdict));
      }
      return false;
    }
  }
}

// A request with no payload. The answer replaces `first`; that of a quiet is its ticket.
struct SmallJob : Draft {
  __device__ __forceinline__ u32 cells() const { return 1; }
  __device__ __forceinline__ Draft draft() const { return *this; }

  __device__ __forceinline__ void serve(const Round& round) {
    if (round.reads) {
      first = kind_of(head) == Kind::kQuiet ? round.ticket : load_relaxed(&round.answer()->value);
    }
  }

  __device__ __forceinline__ void forget() {
    detail::forget(head);
    detail::forget(offset);
    detail::forget(first);
    detail::forget(second);
  }
};

struct Reply {
  bool is_ok;
  u64 value;  // 0 after a failure
};

__device__ __noinline__ inline Reply request(Endpoint* endpoint, u64 head, u64 offset, u64 first,
                                             u64 second) {
  SmallJob job{{head, offset, first, second}};
  const bool is_ok = issue(Lanes(endpoint), endpoint, job);
  return {is_ok, is_ok ? job.first : 0};
}

struct Ends {
  u8* to;
  const u8* from;
};

// Each lane has a copy to make, perhaps of no bytes. They make the large ones together, so that the link
// carries whole lines. The job has ends(round), and copy() with the arguments of detail::copy.
template <class Job>
__device__ __forceinline__ void copy_together(const Round& round, const Job& job, bool has_copy) {
  constexpr u32 kMostBytesAlone = 64;
  const bool wants_help = has_copy && job.payload_bytes > kMostBytesAlone && !__isLocal(job.local);
  if (has_copy && !wants_help) {
    const Ends ends = job.ends(round);
    Job::template copy<1>(ends.to, ends.from, job.payload_bytes, 0, 1);
  }
  const Lanes& lanes = round.lanes;
  lanes.sync();
#pragma unroll 1
  for (u32 owners = lanes.ballot(wants_help); owners != 0; owners &= owners - 1) {
    const int owner = Lanes::first_of(owners);
    const Ends ends = job.ends(round);
    Job::template copy<2>(reinterpret_cast<u8*>(lanes.value_of(owner, address_of(ends.to))),
                          reinterpret_cast<const u8*>(lanes.value_of(owner, address_of(ends.from))),
                          lanes.value_of(owner, job.payload_bytes), lanes.thread_rank(), lanes.size());
  }
  lanes.sync();
}

}  // namespace weft::device::detail
