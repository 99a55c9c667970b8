#pragma once

// One-shot allreduce: every rank sends its whole input to every other, and reduces all inputs itself.
//
//   step 0   store packets in the peers' scratch
//   step 1   poll the own scratch for the peers' packets, and reduce
//
// A packet is one 8-byte word: 4 bytes of data and the call's epoch. It arrives whole, so it needs no fence.
// Each thread has one vector, the same in every call. Calls alternate between two areas: a peer can be one
// call ahead but not two, as it needs this rank's packets to finish a call.

#include "coll/gpu/combine.cuh"
#include "coll/gpu/system_scope.cuh"

namespace weft::coll::gpu {

class OneShot {
 public:
  __device__ explicit OneShot(const KernelArguments& call)
      : call_(call),
        index_(blockIdx.x * kBlockThreads + threadIdx.x),
        epoch_(control_of(call, call.rank).one_shot_calls[blockIdx.x] + 1) {}

  __device__ void run() const {
    const bool has_vector = in_buffer(call_, index_);
    const Vector mine = has_vector ? load_input(call_, index_) : Vector{};
    if (call_.first_step == 0 && has_vector) {
      send(mine);
    }
    if (call_.end_step == 2) {
      if (has_vector) {
        reduce(mine);
      }
      finish_call();
    }
  }

 private:
  // The first two packets of this thread's vector. The other two are `packet_vectors` further on, so that a
  // warp's stores are contiguous.
  __device__ Vector* packets(int owner, int sender) const {
    auto* area = reinterpret_cast<Vector*>(call_.scratch[owner] + sizeof(Control));
    return area + (epoch_ % 2 * call_.ranks + sender) * 2 * call_.layout.packet_vectors + index_;
  }

  __device__ Vector pack(std::uint64_t data) const {
    return {join(static_cast<std::uint32_t>(data), epoch_),
            join(static_cast<std::uint32_t>(data >> 32), epoch_)};
  }
  __device__ bool current(Vector pair) const {
    return (pair.low >> 32 == epoch_) & (pair.high >> 32 == epoch_);
  }
  __device__ static std::uint64_t unpack(Vector pair) {
    return join(static_cast<std::uint32_t>(pair.low), static_cast<std::uint32_t>(pair.high));
  }

  __device__ void send(Vector mine) const {
#pragma unroll 1
    for (int distance = 1; distance < call_.ranks; ++distance) {
      Vector* to = packets(rank_ahead(call_, distance), call_.rank);
      store_relaxed(to, pack(mine.low));
      store_relaxed(to + call_.layout.packet_vectors, pack(mine.high));
    }
  }

  __device__ bool receive(int sender, Vector& data) const {
    const Vector* from = packets(call_.rank, sender);
    return spin_until(call_, [&] {
      const Vector first = load_relaxed(from);
      const Vector second = load_relaxed(from + call_.layout.packet_vectors);
      data = {unpack(first), unpack(second)};
      return current(first) && current(second);
    });
  }

  __device__ void reduce(Vector mine) const {
    Vector result{};
#pragma unroll 1
    for (int sender = 0; sender < call_.ranks; ++sender) {
      Vector operand = mine;
      if (sender != call_.rank && !receive(sender, operand)) {
        return;
      }
      result = sender == 0 ? operand : combine(result, operand, call_.reduction.type, call_.reduction.op);
    }
    store_output(call_, index_, result);
  }

  __device__ void finish_call() const {
    // The last two calls of a period each wipe their area, or a packet left by a long call would pass for new
    // when its epoch comes round again.
    if (epoch_ >= kEpochPeriod - 1) {
#pragma unroll 1
      for (int sender = 0; sender < call_.ranks; ++sender) {
        store_relaxed(packets(call_.rank, sender), {});
        store_relaxed(packets(call_.rank, sender) + call_.layout.packet_vectors, {});
      }
      __threadfence_system();
    }
    __syncthreads();  // every thread has read the counter
    if (threadIdx.x == 0) {
      control_of(call_, call_.rank).one_shot_calls[blockIdx.x] = epoch_ % kEpochPeriod;
    }
  }

  const KernelArguments& call_;
  std::uint32_t index_;
  std::uint32_t epoch_;
};

}  // namespace weft::coll::gpu
