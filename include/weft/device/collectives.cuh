// A team's barrier, broadcast and allreduce. Data of any size passes through the scratch in chunks.

#pragma once

#include "weft/device/rounds.cuh"
#include "weft/device/team.cuh"

// A program that reduces these includes their headers.
struct __half;
struct __nv_bfloat16;

namespace weft::device {
namespace detail {

template <class T>
inline constexpr bool kIsShortFloating = kIsOneOf<T, __half, __nv_bfloat16>;

template <class T>
__device__ constexpr abi::Element element_of() {
  if constexpr (kIsInteger<T>) {
    const u32 doublings = (sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4);
    const bool is_signed = static_cast<T>(-1) < static_cast<T>(1);
    return static_cast<abi::Element>(2 * doublings + is_signed);
  } else if constexpr (kIsShortFloating<T>) {
    return kIsSame<T, __half> ? abi::Element::kHalf : abi::Element::kBfloat16;
  } else {
    static_assert(kIsFloating<T>, "an allreduce takes integers, float, double, __half or __nv_bfloat16");
    return kIsSame<T, float> ? abi::Element::kFloat : abi::Element::kDouble;
  }
}

// The 16-bit floats are combined as float, and rounded once.
template <class T>
__device__ __forceinline__ auto widen(T value) {
  if constexpr (kIsSame<T, __half>) {
    return __half2float(value);
  } else if constexpr (kIsSame<T, __nv_bfloat16>) {
    return __bfloat162float(value);
  } else {
    return value;
  }
}

template <class T, class Wide>
__device__ __forceinline__ T narrow(Wide value) {
  if constexpr (kIsSame<T, __half>) {
    return __float2half(value);
  } else if constexpr (kIsSame<T, __nv_bfloat16>) {
    return __float2bfloat16(value);
  } else {
    return value;
  }
}

// Integer sums and products wrap.
template <class T>
__device__ __forceinline__ T combine(Op op, T left, T right) {
  if (op == Op::kMin || op == Op::kMax) {
    return (op == Op::kMin ? right < left : right > left) ? right : left;
  }
  if constexpr (kIsInteger<T>) {
    switch (op) {
      case Op::kSum:
        return static_cast<T>(static_cast<u64>(left) + static_cast<u64>(right));
      case Op::kProduct:
        return static_cast<T>(static_cast<u64>(left) * static_cast<u64>(right));
      case Op::kBitwiseAnd:
        return left & right;
      case Op::kBitwiseOr:
        return left | right;
      default:
        return left ^ right;
    }
  } else {
    return op == Op::kSum ? left + right : left * right;
  }
}

// In the order of the ranks, so that the bits depend neither on who reduces nor on the algorithm.
template <class T, class Group>
__device__ __forceinline__ void reduce_slots(const Rounds<Group>& rounds, Op op, Chunk own) {
  const u8* slots = rounds.received();
  const u32 slot_bytes = rounds.slot_bytes();
  const u32 self = rounds.self();
  const u32 ranks = rounds.ranks();
  const auto element = [&](u32 rank, u32 index) {
    return widen(reinterpret_cast<const T*>(rank == self ? own.data : slots + rank * slot_bytes)[index]);
  };
#pragma unroll 1
  for (u32 index = rounds.thread(); index < own.size_bytes / sizeof(T); index += rounds.threads()) {
    auto total = element(0, index);
#pragma unroll 1
    for (u32 rank = 1; rank < ranks; ++rank) {
      total = combine(op, total, element(rank, index));
    }
    reinterpret_cast<T*>(own.data)[index] = narrow<T>(total);
  }
}

template <class Group>
__device__ __forceinline__ void gather_slots(const Rounds<Group>& rounds, const Shares& shares) {
  const u8* slots = rounds.received();
  const u32 slot_bytes = rounds.slot_bytes();
#pragma unroll 1
  for (u32 rank = 0; rank < rounds.ranks(); ++rank) {
    if (rank != rounds.self()) {
      const Chunk share = shares.of(rank);
      copy(share.data, slots + rank * slot_bytes, share.size_bytes, rounds.thread(), rounds.threads());
    }
  }
}

// A call's data, and how much of it has been taken.
class Chunks {
 public:
  template <class T>
  __device__ __forceinline__ explicit Chunks(Span<T> data)
      : data_(reinterpret_cast<u8*>(data.data())), size_bytes_(data.size() * sizeof(T)) {}

  __device__ __forceinline__ u64 size_bytes() const { return size_bytes_; }
  __device__ __forceinline__ bool are_taken() const { return taken_bytes_ == size_bytes_; }
  __device__ __forceinline__ Chunk take(u32 most_bytes) {
    const Chunk chunk{data_ + taken_bytes_,
                      static_cast<u32>(least<u64>(size_bytes_ - taken_bytes_, most_bytes))};
    taken_bytes_ += chunk.size_bytes;
    return chunk;
  }

 private:
  u8* data_;
  u64 size_bytes_;
  u64 taken_bytes_ = 0;
};

// In one shot every rank reduces everything. In two, each reduces a share and then hands it to all: that
// moves 2 / ranks of the bytes.
__device__ __forceinline__ int count_shots(int ranks, u64 size_bytes, u64 slot_bytes) {
  constexpr u64 kOneShotBytes = 8 << 10;
  return ranks <= 2 || size_bytes <= least(kOneShotBytes, slot_bytes) ? 1 : 2;
}

}  // namespace detail

template <class Group>
__device__ __forceinline__ bool Team::barrier(const Group& group) const {
  using namespace detail;
  if (!check_team(handle_, Call::kBarrier) || !detail::quiet(group, handle_.endpoint, Call::kBarrier)) {
    return false;
  }
  Rounds<Group> rounds(group, handle_, Call::kBarrier, stamp_of(abi::Collective::kBarrier));
  if (!rounds.disseminate()) {
    return false;
  }
  rounds.end_round(true);
  return true;
}

// A call with no data still takes a round, in which the ranks compare their stamps.
template <class Group, class T>
__device__ __forceinline__ bool Team::broadcast(const Group& group, Span<T> data, Rank root) const {
  using namespace detail;
  if (!check_rank(handle_, Call::kBroadcast, root.value)) {
    return false;
  }
  const bool is_root = root.value == handle_.rank;
  Chunks chunks(data);
  Rounds<Group> rounds(group, handle_, Call::kBroadcast,
                       stamp_of(abi::Collective::kBroadcast, root.value, chunks.size_bytes()));
  do {
    // The root alone writes, so it has the whole half.
    const Chunk chunk = chunks.take(rounds.half_bytes());
    if (!rounds.exchange(Shares::all_to_each({chunk.data, is_root ? chunk.size_bytes : 0}), 0)) {
      return false;
    }
    if (!is_root) {
      copy(chunk.data, rounds.received(), chunk.size_bytes, rounds.thread(), rounds.threads());
    }
    rounds.end_round(chunks.are_taken());
  } while (!chunks.are_taken());
  return true;
}

template <class Group, class T>
__device__ __forceinline__ bool Team::allreduce(const Group& group, Span<T> data, Op op) const {
  using namespace detail;
  if (!check_team(handle_, Call::kAllreduce)) {
    return false;
  }
  const u32 arithmetic = static_cast<u32>(element_of<T>()) | static_cast<u32>(op) << 8;
  const u64 stamp = stamp_of(abi::Collective::kAllreduce, arithmetic, data.size());
  if (op > (kIsInteger<T> ? Op::kBitwiseXor : Op::kMax)) {
    Failure failure{Cause::kBadOperator, Call::kAllreduce};
    failure.expected = stamp;
    fail(handle_.endpoint, failure);
    return false;
  }

  Chunks chunks(data);
  Rounds<Group> rounds(group, handle_, Call::kAllreduce, stamp);
  const int shots = count_shots(handle_.size, chunks.size_bytes(), rounds.slot_bytes());
  do {
    const Chunk chunk = chunks.take(rounds.slot_bytes() * (shots == 1 ? 1 : rounds.ranks()));
    const Shares shares = shots == 1 ? Shares::all_to_each(chunk) : Shares::split(chunk, rounds.ranks());
#pragma unroll 1
    for (int shot = 1; shot <= shots; ++shot) {
      const Shares outgoing = shot == 1 ? shares : Shares::all_to_each(shares.of(rounds.self()));
      if (!rounds.exchange(outgoing, rounds.self() * rounds.slot_bytes())) {
        return false;
      }
      if (shot == 1) {
        reduce_slots<T>(rounds, op, shares.of(rounds.self()));
      } else {
        gather_slots(rounds, shares);
      }
      rounds.end_round(shot == shots && chunks.are_taken());
    }
  } while (!chunks.are_taken());
  return true;
}

}  // namespace weft::device
