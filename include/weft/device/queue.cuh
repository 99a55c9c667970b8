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

__device__ __forceinline__ Failure failure_of(const Draft& draft, Verdict verdict) {
  Failure failure{cause_of(verdict), static_cast<Call>((draft.head & kCallMask) >> kCallShift)};
  const Kind kind = kind_of(draft.head);
  if (kind != Kind::kFence && kind != Kind::kQuiet) {
    failure.rank = static_cast<int>(draft.head >> abi::kRankShift & 0xffffff);
    failure.window = static_cast<u16>(draft.head >> abi::kObjectShift);
    failure.index = draft.offset;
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
    first = atomicAdd(&endpoint->next_ticket, static_cast<u64>(total));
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

struct Reply {
  bool is_ok;
  u64 value;
};

// All lanes call `move_payload(payload, writes, reads)` in each round, with the first byte of their cells. It
// fills and releases those of a lane that writes its request now, and empties those of one that reads its
// answer.
template <class MovePayload>
__device__ __forceinline__ Reply issue(const Lanes& lanes, Endpoint* endpoint, const Draft& draft, u32 cells,
                                       MovePayload move_payload) {
  enum class Needs { kRoom, kAnswer, kNothing };

  const bool was_over = has_failed(endpoint);
  const u64 ticket = take_tickets(lanes, endpoint, cells);
  if (lanes.any(was_over)) {
    return {false, 0};
  }
  const u32 cell = static_cast<u32>(ticket) & (endpoint->cell_count - 1);
  Needs needs = cells != 0 ? Needs::kRoom : Needs::kNothing;
  u64 value = 0;
  Waiter waiter(endpoint);
  while (true) {
    abi::Answer* answer = endpoint->answers + cell;
    const bool writes = needs == Needs::kRoom && has_room(endpoint, ticket, cells);
    const bool reads = needs == Needs::kAnswer && load_acquire(&answer->ready) == ticket + 1;
    move_payload(endpoint->payload + static_cast<u64>(cell) * abi::kCellBytes, writes, reads);
    if (writes) {
      publish(endpoint->requests + cell, draft, cells);
      needs = (draft.head & abi::kHolds) != 0 ? Needs::kAnswer : Needs::kNothing;
    } else if (reads) {
      value = kind_of(draft.head) == Kind::kQuiet ? ticket : load_relaxed(&answer->value);
      store_release(&answer->released, ticket + 1);
      needs = Needs::kNothing;
    }
    if (!lanes.any(needs != Needs::kNothing)) {
      return {true, value};
    }
    const bool polls_host = lanes.any(needs == Needs::kAnswer);
    Verdict verdict = Verdict::kGoOn;
    if (!lanes.any(writes || reads) && lanes.thread_rank() == 0) {
      verdict = waiter.pause(polls_host ? Waiter::kPinnedMemoryNs : 8 * Waiter::kDeviceMemoryNs);
    }
    verdict = static_cast<Verdict>(lanes.value_of_first(static_cast<u32>(verdict)));
    if (verdict != Verdict::kGoOn) {
      if (needs != Needs::kNothing) {
        fail(endpoint, failure_of(draft, verdict));
      }
      return {needs == Needs::kNothing, value};
    }
  }
}

// A request with no payload. The value of a quiet is its ticket.
__device__ __noinline__ inline Reply request(Endpoint* endpoint, u64 head, u64 offset, u64 first,
                                             u64 second) {
  return issue(Lanes(endpoint), endpoint, {head, offset, first, second}, 1, [](u8*, bool, bool) {});
}

// Each lane has a copy to make, perhaps of no bytes. They make the large ones together, so that the link
// carries whole lines.
__device__ __forceinline__ void copy_together(const Lanes& lanes, u8* to, const u8* from, u32 size_bytes) {
  constexpr u32 kMostBytesAlone = 64;
  const bool wants_help = size_bytes > kMostBytesAlone && !__isLocal(to) && !__isLocal(from);
  u32 owners = lanes.ballot(wants_help);
  lanes.sync();
  // The first round is for each lane's own.
  u8* target = to;
  const u8* source = from;
  u32 bytes = wants_help ? 0 : size_bytes;
  bool is_shared = false;
#pragma unroll 1
  while (true) {
    copy(target, source, bytes, is_shared ? lanes.thread_rank() : 0, is_shared ? lanes.size() : 1);
    if (owners == 0) {
      break;
    }
    const int owner = Lanes::first_of(owners);
    owners &= owners - 1;
    target = reinterpret_cast<u8*>(lanes.value_of(owner, address_of(to)));
    source = reinterpret_cast<const u8*>(lanes.value_of(owner, address_of(from)));
    bytes = lanes.value_of(owner, size_bytes);
    is_shared = true;
  }
  lanes.sync();
}

}  // namespace weft::device::detail
