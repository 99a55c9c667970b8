// Puts and gets through the queue: the cutting of a transfer into requests.

#pragma once

#include "weft/device/queue.cuh"

namespace weft::device::detail {

enum class Direction : u8 { kPut, kGet };
// When the source is free, or the destination filled.
enum class Completion : u8 { kOnReturn, kAtQuiet };

// One request's part of a transfer. A lane with no bytes only helps the others.
__device__ __forceinline__ bool transfer_piece(Endpoint* endpoint, u64 head, u64 offset, u8* local,
                                               u64 size_bytes) {
  const Kind kind = kind_of(head);
  const bool is_reference = kind == Kind::kPutFrom || kind == Kind::kGetTo;
  const bool is_value = kind == Kind::kPutValue || kind == Kind::kGetValue;
  const u32 skew = address_of(local) % kVectorBytes;
  const u32 payload_bytes = is_reference || is_value ? 0 : static_cast<u32>(size_bytes);
  Draft draft{head, offset, size_bytes, is_reference ? address_of(local) : skew};
  if (is_value) {
    const bool has_value = kind == Kind::kPutValue && size_bytes != 0;
    draft = {head | size_bytes << abi::kDetailShift, offset, has_value ? load_value(local, size_bytes) : 0};
  }

  const Lanes lanes(endpoint);
  const auto move_payload = [&](u8* payload, bool writes, bool reads) {
    const bool moves = payload_bytes != 0 && (kind == Kind::kPut ? writes : reads);
    if (lanes.any(moves)) {
      copy_together(lanes, writes ? payload + skew : local, writes ? local : payload + skew,
                    moves ? payload_bytes : 0);
    }
    if (writes && (moves || is_reference)) {
      fence_system();
    }
  };
  const u32 cells = size_bytes == 0 ? 0 : cells_for(skew + payload_bytes);
  const Reply reply = issue(lanes, endpoint, draft, cells, move_payload);
  if (reply.is_ok && kind == Kind::kGetValue && size_bytes != 0) {
    store_value(local, reply.value, size_bytes);
  }
  return reply.is_ok;
}

// The kind of a transfer's requests, for their heads.
__device__ __forceinline__ u64 choose_operation(const abi::Region& region, Direction direction,
                                                Completion completion, const u8* local, u64 run_bytes) {
  const bool blocks = completion == Completion::kOnReturn;
  const bool is_large = run_bytes >= region.least_reference_bytes;
  if (direction == Direction::kPut) {
    if (run_bytes <= sizeof(u64)) {
      return operation(Kind::kPutValue);
    }
    return is_large && __isGlobal(local) ? operation(Kind::kPutFrom, 0, blocks) : operation(Kind::kPut);
  }
  if ((is_large || !blocks) && __isGlobal(local)) {
    return operation(Kind::kGetTo, 0, blocks);
  }
  return operation(run_bytes <= sizeof(u64) ? Kind::kGetValue : Kind::kGet, 0, true);
}

// Consecutive pieces go to different warps, where the group has several.
__device__ __forceinline__ u32 first_piece_of(u32 thread, u32 threads) {
  if (threads % kWarpThreads != 0) {
    return thread;
  }
  return thread % kWarpThreads * (threads / kWarpThreads) + thread / kWarpThreads;
}

// One thread's share of `runs` runs.
__device__ __noinline__ inline bool transfer(Endpoint* endpoint, u64 head, u64 offset, u8* local,
                                             u64 run_bytes, u64 runs, u64 local_stride_bytes,
                                             u64 remote_stride_bytes, u32 thread, u32 threads) {
  if (run_bytes == 0) {
    return true;
  }
  u64 piece_bytes = run_bytes;
  u64 pieces_per_run = 1;
  if (kind_of(head) == Kind::kPut || kind_of(head) == Kind::kGet) {
    const bool has_skew = (address_of(local) | local_stride_bytes) % kVectorBytes != 0;
    piece_bytes = endpoint->request_cells * abi::kCellBytes - (has_skew ? kVectorBytes : 0);
    pieces_per_run = (run_bytes - 1) / piece_bytes + 1;
  }
  const u64 pieces = runs * pieces_per_run;
  const u32 first = first_piece_of(thread, threads);
  // A thread with no piece in the last round still helps, unless all of its warp have none.
  const u32 first_of_warp =
      threads % kWarpThreads == 0 ? thread / kWarpThreads : thread - thread % kWarpThreads;
#pragma unroll 1
  for (u64 done = 0; done + first_of_warp < pieces; done += threads) {
    const u64 piece = done + first;
    const u64 run = piece / pieces_per_run;
    const u64 start = (piece - run * pieces_per_run) * piece_bytes;
    const u64 size_bytes = piece < pieces ? least(piece_bytes, run_bytes - start) : 0;
    if (!transfer_piece(endpoint, head, offset + run * remote_stride_bytes + start,
                        local + run * local_stride_bytes + start, size_bytes)) {
      return false;
    }
  }
  return true;
}

}  // namespace weft::device::detail
