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

// Bytes that are shared out among the ranks. The last shares may be short or empty.
struct Shares {
  __device__ __forceinline__ static Shares all_to_each(Span<u8> bytes) { return {bytes, 0, bytes.size()}; }
  __device__ __forceinline__ static Shares split(Span<u8> bytes, u32 ranks) {
    const u64 share_bytes = (bytes.size() + ranks * kVectorBytes - 1) / (ranks * kVectorBytes) * kVectorBytes;
    return {bytes, share_bytes, share_bytes};
  }

  __device__ __forceinline__ Span<u8> of(int rank) const {
    const u64 start = least<u64>(rank * stride_bytes, bytes.size());
    return bytes.subspan(start, least<u64>(share_bytes, bytes.size() - start));
  }

  Span<u8> bytes;
  u64 stride_bytes;
  u64 share_bytes;
};

// One thread's part in the rounds of one call. It synchronises the group when it is made.
template <class Group>
class Rounds {
 public:
  __device__ __forceinline__ Rounds(const Group& group, const abi::TeamHandle& team, Call call, u64 stamp)
      : group_(group),
        endpoint_(team.endpoint),
        self_(team.rank),
        ranks_(team.size),
        call_(call),
        stamp_(stamp) {
    if (leads() && !try_lock(&endpoint_->collective_lock)) {
      fail(endpoint_, {Cause::kOverlap, call});
    }
    group.sync();
    round_ = load_relaxed(&endpoint_->collective_rounds);
  }

  __device__ __forceinline__ u64 half_bytes() const { return endpoint_->scratch[self_].size_bytes / 2; }
  __device__ __forceinline__ u64 slot_bytes() const {
    return half_bytes() / ranks_ / kVectorBytes * kVectorBytes;
  }
  // This round's half of the rank's own scratch.
  __device__ __forceinline__ const u8* received() const {
    return endpoint_->scratch[self_].memory + round_ % 2 * half_bytes();
  }

  // A round with no data, in log2(ranks) steps: the dissemination barrier of Hensgen, Finkel and Manber.
  __device__ __forceinline__ bool disseminate() const {
    bool is_ok = true;
    if (leads()) {
      is_ok = !has_failed(endpoint_);
#pragma unroll 1
      for (u32 distance = 1; is_ok && distance < ranks_; distance *= 2) {
        is_ok = change_signal(endpoint_, call_, ahead(distance), own_stamp()) && await(behind(distance));
      }
    }
    return agree(group_, endpoint_, is_ok);
  }

  // A round in one step. Every other rank gets its share, at `offset_bytes` of what it has received().
  __device__ __forceinline__ bool exchange(const Shares& shares, u64 offset_bytes) const {
    const u32 thread = rank_in(group_);
    const u32 threads = size_of(group_);
    if (thread + 1 < ranks_ && has_queued_routes(endpoint_)) {
      fence_system();  // a queued stamp releases nothing by itself, and it frees the other half
    }
    const u32 width = crew_width(shares.share_bytes);
    bool is_ok = !has_failed(endpoint_) && put_shares(shares, offset_bytes, width);
    // In a crew of one, the thread that has put a share also stamps it.
    if (width != 1 && !agree(group_, endpoint_, is_ok)) {
      return false;
    }
#pragma unroll 1
    for (u32 distance = thread + 1; is_ok && distance < ranks_; distance += threads) {
      is_ok = signal_after(Alone{}, place_at(ahead(distance), 0), own_stamp());
    }
#pragma unroll 1
    for (u32 distance = thread + 1; is_ok && distance < ranks_; distance += threads) {
      is_ok = await(behind(distance));
    }
    return agree(group_, endpoint_, is_ok);
  }

  // Once the thread has read what it needs of received().
  __device__ __forceinline__ void end_round(bool is_last) {
    ++round_;
    if (is_last && leads()) {
      store_relaxed(&endpoint_->collective_rounds, round_);
      unlock(&endpoint_->collective_lock);
    }
    group_.sync();
  }

 private:
  // Up to this size, one thread copies a share sooner than several could synchronise.
  static constexpr u64 kOneThreadBytes = 64;

  __device__ __forceinline__ bool leads() const {
    return rank_in(group_) == 0;
  }
  __device__ __forceinline__ int ahead(u32 distance) const {
    return (self_ + distance) % ranks_;
  }
  __device__ __forceinline__ int behind(u32 distance) const {
    return ahead(ranks_ - distance);
  }

  __device__ __forceinline__ u32 signal_of(int source) const {
    return endpoint_->signal_count + source * abi::kCollectiveSignalsPerRank + round_ % 2;
  }
  __device__ __forceinline__ Signal::Change own_stamp() const {
    return {abi::Change::kSet, signal_of(self_), stamp_};
  }
  __device__ __forceinline__ Place place_at(int rank, u64 offset_bytes) const {
    return {endpoint_, endpoint_->scratch[rank], call_, rank, 0, round_ % 2 * half_bytes() + offset_bytes};
  }

  // The group splits into crews, of whole warps if it can, which serve different ranks side by side.
  __device__ __forceinline__ u32 crew_width(u64 share_bytes) const {
    const u32 width = ranks_ > 1 && share_bytes > kOneThreadBytes ? size_of(group_) / (ranks_ - 1) : 0;
    if (width > kWarpThreads) {
      return width - width % kWarpThreads;
    }
    return width == 0 ? 1 : width;
  }

  __device__ __forceinline__ bool put_shares(const Shares& shares, u64 offset_bytes, u32 width) const {
    const u32 crews = size_of(group_) / width;
    const u32 crew = rank_in(group_) / width;
    const u32 thread = rank_in(group_) % width;
    bool is_ok = true;
#pragma unroll 1
    for (u32 distance = crew + 1; is_ok && crew < crews && distance < ranks_; distance += crews) {
      const Place place = place_at(ahead(distance), offset_bytes);
      const Span<u8> share = shares.of(place.rank);
      if (place.is_mapped()) {
        copy(place.address(), share.data(), share.size(), thread, width);
      } else {
        const u64 head = place.head() | choose_operation(place.region, Direction::kPut, Completion::kOnReturn,
                                                         share.data(), share.size());
        is_ok = transfer(endpoint_, head, place.offset_bytes, share.data(), share.size(), thread, width);
      }
    }
    return is_ok;
  }

  __device__ __forceinline__ bool await(int source) const {
    if (!wait_for_signal(endpoint_, call_, source, signal_of(source), Compare::kNotEqual, 0)) {
      return false;
    }
    u64* signal = endpoint_->signals + signal_of(source);
    const u64 stamp = load_relaxed(signal);
    store_relaxed(signal, 0);
    if (stamp != stamp_) {
      Failure mismatch{Cause::kMismatch, call_, source};
      mismatch.expected = stamp_;
      mismatch.actual = stamp;
      fail(endpoint_, mismatch);
    }
    return stamp == stamp_;
  }

  const Group& group_;
  Endpoint* endpoint_;
  u32 self_;
  u32 ranks_;
  Call call_;
  u64 stamp_;
  u32 round_;
};

}  // namespace weft::device::detail
