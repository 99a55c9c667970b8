// Puts and gets through the queue: the cutting of a transfer into requests.

#pragma once

#include "weft/device/queue.cuh"

namespace weft::device::detail {

enum class Direction : u8 { kPut, kGet };
// When the source is free, or the destination filled.
enum class Completion : u8 { kOnReturn, kAtQuiet };

__device__ __forceinline__ bool has_payload(u64 head) {
  return kind_of(head) == Kind::kPut || kind_of(head) == Kind::kGet;
}

// The most that one request takes of a transfer from or to `local`. All its pieces have the same skew.
__device__ __forceinline__ u32 piece_bytes(const Endpoint* endpoint, const u8* local) {
  return endpoint->request_cells * abi::kCellBytes -
         (address_of(local) % kVectorBytes != 0 ? kVectorBytes : 0);
}

// A few bytes of the caller's, which may be on its stack: PTX has no volatile access there.
__device__ __forceinline__ u64 load_bytes(const u8* from, u32 size_bytes) {
  u64 bits = 0;
#pragma unroll 1
  for (u32 byte = 0; byte < size_bytes; ++byte) {
    bits |= u64{from[byte]} << 8 * byte;
  }
  return bits;
}

__device__ __forceinline__ void store_bytes(u8* to, u64 bits, u32 size_bytes) {
#pragma unroll 1
  for (u32 byte = 0; byte < size_bytes; ++byte) {
    to[byte] = static_cast<u8>(bits >> 8 * byte);
  }
}

// The first piece of what is left of a transfer. A lane with nothing left only helps the others.
struct PieceJob {
  __device__ __forceinline__ u32 skew() const { return address_of(local) % kVectorBytes; }
  __device__ __forceinline__ u32 cells() const {
    return left_bytes == 0 ? 0 : cells_for(skew() + payload_bytes);
  }

  __device__ __forceinline__ Draft draft() const {
    const Kind kind = kind_of(head);
    if (kind == Kind::kPutValue || kind == Kind::kGetValue) {
      return {head | left_bytes << abi::kDetailShift, offset,
              kind == Kind::kPutValue ? load_bytes(local, left_bytes) : 0};
    }
    return has_payload(head) ? Draft{head, offset, payload_bytes, skew()}
                             : Draft{head, offset, left_bytes, address_of(local)};
  }

  __device__ __forceinline__ Ends ends(const Round& round) const {
    u8* payload = round.payload() + skew();
    return round.writes ? Ends{payload, local} : Ends{local, payload};
  }

  template <u32 kInFlight>
  __device__ __forceinline__ static void copy(u8* to, const u8* from, u32 size_bytes, u32 thread,
                                              u32 threads) {
    copy_alike<kInFlight>(to, from, size_bytes, thread, threads);
  }

  __device__ __forceinline__ void serve(const Round& round) {
    const Kind kind = kind_of(head);
    copy_together(round, *this, (round.writes && kind == Kind::kPut) || (round.reads && kind == Kind::kGet));
    if (round.writes && (kind == Kind::kPut || kind == Kind::kPutFrom || kind == Kind::kGetTo)) {
      fence_system();
    } else if (round.reads && kind == Kind::kGetValue) {
      store_bytes(local, load_relaxed(&round.answer()->value), left_bytes);
    }
  }

  __device__ __forceinline__ void forget() {
    detail::forget(head);
    detail::forget(offset);
    detail::forget(local);
    detail::forget(left_bytes);
    detail::forget(payload_bytes);
  }

  __device__ __forceinline__ void skip(u64 size_bytes) {
    size_bytes = least(size_bytes, left_bytes);
    offset += size_bytes;
    local += size_bytes;
    left_bytes -= size_bytes;
  }

  u64 head;
  u64 offset;
  u8* local;
  u64 left_bytes;
  u32 payload_bytes = 0;
};

// The kind of a transfer's requests, for their heads.
__device__ __forceinline__ u64 choose_operation(const abi::Region& region, Direction direction,
                                                Completion completion, const u8* local, u64 size_bytes) {
  const bool blocks = completion == Completion::kOnReturn;
  const bool is_large = size_bytes >= region.least_reference_bytes;
  if (direction == Direction::kPut) {
    if (size_bytes <= sizeof(u64)) {
      return operation(Kind::kPutValue);
    }
    return is_large && __isGlobal(local) ? operation(Kind::kPutFrom, 0, blocks) : operation(Kind::kPut);
  }
  if ((is_large || !blocks) && __isGlobal(local)) {
    return operation(Kind::kGetTo, 0, blocks);
  }
  return operation(size_bytes <= sizeof(u64) ? Kind::kGetValue : Kind::kGet, 0, true);
}

// One thread's share of a contiguous transfer. The group's warps take the pieces in turn: the first lane
// requests one, and the others help it copy. With more at a time, a warp would keep the proxy waiting.
__device__ __noinline__ inline bool transfer(Endpoint* endpoint, u64 head, u64 offset, u8* local,
                                             u64 size_bytes, u32 thread, u32 threads) {
  const Lanes lanes(endpoint);
  PieceJob job{head, offset, local, thread % kWarpThreads == 0 ? size_bytes : 0};
  u32 skipped_pieces = thread / kWarpThreads;
#pragma unroll 1
  while (true) {
    const u32 most_bytes = piece_bytes(endpoint, job.local);
    if (skipped_pieces != 0) {
      job.skip(has_payload(job.head) ? u64{skipped_pieces} * most_bytes : job.left_bytes);
    }
    job.payload_bytes = has_payload(job.head) ? least<u64>(job.left_bytes, most_bytes) : 0;
    if (!lanes.any(job.left_bytes != 0)) {
      return true;
    }
    if (!issue(lanes, endpoint, job)) {
      return false;
    }
    skipped_pieces = (threads + kWarpThreads - 1) / kWarpThreads;
  }
}

}  // namespace weft::device::detail
