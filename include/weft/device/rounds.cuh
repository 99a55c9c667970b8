// The rounds that a team's collectives are made of.
//
// In a round a rank may put data into its slot of the others' scratch, and then sets its signal there to the
// call's stamp. No rank ends a round before all have begun it. So none is more than one round ahead, and two
// halves of the scratch and two signals for each rank, used in turn, are enough:
//
//   rank 0   round r: put, stamp --.   .-> wait, clear, read half 0 | round r + 1: stamp --.
//                                   \ /                                                    | half 0 is free
//   rank 1   round r: put, stamp ----X---> wait, clear, read half 0 | round r + 1: wait <--'
//
// The count of rounds is in device memory, so it carries over to other kernels and to a graph's replays.

#pragma once

#include "weft/device/access.cuh"

namespace weft::device::detail {

__device__ __forceinline__ u64 stamp_of(abi::Collective collective, u32 detail = 0, u64 size = 0) {
  return static_cast<u64>(collective) | static_cast<u64>(detail) << abi::kStampDetailShift |
         size << abi::kStampSizeShift;
}

// What is computed from the result stays where it is written. Moved out of a call's loops, all such values
// together would double the registers of a kernel.
template <class T>
__device__ __forceinline__ T afresh(T value) {
  forget(value);
  return value;
}

// As much of a call's data as one round takes.
struct Chunk {
  u8* data;
  u32 size_bytes;
};

// A chunk that is shared out among the ranks. The last shares may be short or empty.
struct Shares {
  __device__ __forceinline__ static Shares all_to_each(Chunk chunk) { return {chunk, 0}; }
  __device__ __forceinline__ static Shares split(Chunk chunk, u32 ranks) {
    return {chunk, ((chunk.size_bytes - 1) / kVectorBytes / ranks + 1) * kVectorBytes};
  }

  __device__ __forceinline__ u32 largest_bytes() const {
    return stride_bytes == 0 ? chunk.size_bytes : stride_bytes;
  }
  __device__ __forceinline__ Chunk of(u32 rank) const {
    const u32 start = least(rank * stride_bytes, chunk.size_bytes);
    return {chunk.data + start, least(largest_bytes(), chunk.size_bytes - start)};
  }

  Chunk chunk;
  u32 stride_bytes;
};

// One thread's part in the rounds of one call. It synchronises the group when it is made.
template <class Group>
class Rounds {
 public:
  __device__ __forceinline__ Rounds(const Group& group, const abi::TeamHandle& team, Call call, u64 stamp)
      : group_(group), team_(team), call_(call), stamp_(stamp) {
    if (thread() == 0 && !try_lock(&endpoint()->collective_lock)) {
      fail(endpoint(), {Cause::kOverlap, call});
    }
    group.sync();
    round_ = load_relaxed(&endpoint()->collective_rounds);
  }

  __device__ __forceinline__ u32 thread() const { return afresh(rank_in(group_)); }
  __device__ __forceinline__ u32 threads() const { return afresh(size_of(group_)); }
  __device__ __forceinline__ u32 self() const { return afresh<u32>(team_.rank); }
  __device__ __forceinline__ u32 ranks() const { return afresh<u32>(team_.size); }

  __device__ __forceinline__ u32 half_bytes() const { return endpoint()->scratch[self()].size_bytes / 2; }
  __device__ __forceinline__ u32 slot_bytes() const {
    return half_bytes() / kVectorBytes / ranks() * kVectorBytes;
  }
  // This round's half of the rank's own scratch.
  __device__ __forceinline__ const u8* received() const {
    return endpoint()->scratch[self()].memory + round_ % 2 * half_bytes();
  }

  // A round with no data, in log2(ranks) steps: the dissemination barrier of Hensgen, Finkel and Manber.
  __device__ __forceinline__ bool disseminate() const {
    bool is_ok = true;
    if (thread() == 0) {
      is_ok = !has_failed(endpoint());
#pragma unroll 1
      for (u32 distance = 1; is_ok && distance < ranks(); distance *= 2) {
        is_ok = change_signal(endpoint(), call_, ahead(distance), own_stamp()) && await(behind(distance));
      }
    }
    return agree(group_, endpoint(), is_ok);
  }

  // A round in one step. Every other rank gets its share, at `offset_bytes` of what it has received().
  __device__ __forceinline__ bool exchange(const Shares& shares, u32 offset_bytes) const {
    if (thread() + 1 < ranks() && has_queued_routes(endpoint())) {
      fence_system();  // a queued stamp releases nothing by itself, and it frees the other half
    }
    const u32 width = crew_width(shares.largest_bytes());
    bool is_ok = !has_failed(endpoint()) && put_shares(shares, offset_bytes, width);
    // In a crew of one, the thread that has put a share also stamps it.
    if (width != 1 && !agree(group_, endpoint(), is_ok)) {
      return false;
    }
#pragma unroll 1
    for (u32 distance = thread() + 1; is_ok && distance < ranks(); distance += threads()) {
      is_ok = signal_after(Alone{}, place_at(ahead(distance), 0), own_stamp());
    }
#pragma unroll 1
    for (u32 distance = thread() + 1; is_ok && distance < ranks(); distance += threads()) {
      is_ok = await(behind(distance));
    }
    return agree(group_, endpoint(), is_ok);
  }

  // Once the thread has read what it needs of received().
  __device__ __forceinline__ void end_round(bool is_last) {
    ++round_;
    if (is_last && thread() == 0) {
      store_relaxed(&endpoint()->collective_rounds, u64{round_});
      unlock(&endpoint()->collective_lock);
    }
    group_.sync();
  }

 private:
  // Up to this size, one thread copies a share sooner than several could synchronise.
  static constexpr u32 kOneThreadBytes = 64;

  __device__ __forceinline__ Endpoint* endpoint() const {
    return afresh(team_.endpoint);
  }
  __device__ __forceinline__ int ahead(u32 distance) const {
    const u32 rank = self() + distance;
    return rank < ranks() ? rank : rank - ranks();
  }
  __device__ __forceinline__ int behind(u32 distance) const {
    return ahead(ranks() - distance);
  }

  __device__ __forceinline__ u32 signal_of(u32 source) const {
    return afresh(team_.signal_count) + source * abi::kCollectiveSignalsPerRank + round_ % 2;
  }
  __device__ __forceinline__ Signal::Change own_stamp() const {
    return {abi::Change::kSet, signal_of(self()), afresh(stamp_)};
  }
  __device__ __forceinline__ Place place_at(int rank, u32 offset_bytes) const {
    return {endpoint(), endpoint()->scratch[rank], call_, rank, 0, round_ % 2 * half_bytes() + offset_bytes};
  }

  // The group splits into crews, of whole warps if it can, which serve different ranks side by side.
  __device__ __forceinline__ u32 crew_width(u32 share_bytes) const {
    const u32 width = ranks() > 1 && share_bytes > kOneThreadBytes ? threads() / (ranks() - 1) : 0;
    if (width > kWarpThreads) {
      return width - width % kWarpThreads;
    }
    return width == 0 ? 1 : width;
  }

  __device__ __forceinline__ bool put_shares(const Shares& shares, u32 offset_bytes, u32 width) const {
    const u32 crews = threads() / width;
    const u32 crew = thread() / width;
    const u32 member = thread() % width;
    if (crew >= crews) {
      return true;
    }
#pragma unroll 1
    for (u32 distance = crew + 1; distance < ranks(); distance += crews) {
      const Place place = place_at(ahead(distance), offset_bytes);
      if (!put_share(place, shares.of(place.rank), afresh(member), afresh(width))) {
        return false;
      }
    }
    return true;
  }

  __device__ __forceinline__ static bool put_share(const Place& place, Chunk share, u32 member, u32 width) {
    if (place.is_mapped()) {
      copy(place.address(), share.data, share.size_bytes, member, width);
      return true;
    }
    const u64 head = place.head() | choose_operation(place.region, Direction::kPut, Completion::kOnReturn,
                                                     share.data, share.size_bytes);
    return transfer(place.endpoint, head, place.offset_bytes, share.data, share.size_bytes, member, width);
  }

  __device__ __forceinline__ bool await(int source) const {
    if (!wait_for_signal(endpoint(), call_, source, signal_of(source), Compare::kNotEqual, 0)) {
      return false;
    }
    u64* signal = endpoint()->signals + signal_of(source);
    const u64 stamp = load_relaxed(signal);
    store_relaxed(signal, 0);
    if (stamp != stamp_) {
      Failure mismatch{Cause::kMismatch, call_, source};
      mismatch.expected = stamp_;
      mismatch.actual = stamp;
      fail(endpoint(), mismatch);
    }
    return stamp == stamp_;
  }

  const Group& group_;
  const abi::TeamHandle& team_;
  Call call_;
  u64 stamp_;
  u32 round_;
};

}  // namespace weft::device::detail
