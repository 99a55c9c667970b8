#pragma once

// Ring allreduce, whose data goes only to the next rank (Patarasuk and Yuan, 2009). In each round a block
// takes one chunk for each rank. Chunk c sets out from rank c and makes 2(n - 1) hops, one in each step: at
// the first n - 1 it gathers the ranks' inputs, and from then on it leaves its result.
//
// The steps alternate between the two boxes, and a chunk takes all of the block's slots.

#include "coll/gpu/batches.cuh"
#include "coll/gpu/session.cuh"

namespace weft::coll::gpu {

class Ring {
 public:
  static constexpr bool kSignals = true;

  __device__ Ring(const KernelArguments& call, const Session& session)
      : call_(call),
        session_(session),
        hops_(2 * (call.ranks - 1)),
        last_step_(hops_ * rounds_for(call, call.largest_bytes, call.ranks)) {}

  __device__ bool step(std::uint32_t step) const {
    if (step != 0) {
      receive(step, (step - 1) / hops_, (step - 1) % hops_ + 1);
    }
    if (step != last_step_ && step % hops_ == 0) {
      copy_chunks(
          call_, 1, chunk_after(step / hops_, 0),
          [&](const Place& place) { return load(call_.input, place.index); },
          [&](const Place& place, Vector value) { outgoing(step)[place.offset] = value; });
    }
    return step != last_step_;
  }

 private:
  struct Chunk {
    __device__ Place operator()(int /*chunk*/, std::uint32_t offset) const {
      return {0, offset, start + offset, has_vector(size_bytes, start + offset)};
    }

    std::size_t start;
    std::size_t size_bytes;
  };

  // The one that is here after so many hops.
  __device__ Chunk chunk_after(std::uint32_t round, int hops) const {
    const int origin = (call_.rank + 2 * call_.ranks - hops) % call_.ranks;
    return {chunk_start(call_, round, call_.ranks, origin), call_.largest_bytes};
  }

  __device__ Vector* outgoing(std::uint32_t step) const {
    return session_.slot(rank_ahead(call_, 1), step % 2, 0);
  }

  __device__ void receive(std::uint32_t step, std::uint32_t round, int hops) const {
    const Vector* incoming = session_.slot(call_.rank, (step - 1) % 2, 0);
    const auto operand = [&](int number, const Place& place) {
      return number == 0 ? incoming[place.offset] : load(call_.input, place.index);
    };
    const auto pass_on = [&](const Place& place, Vector value) {
      if (hops != hops_) {
        outgoing(step)[place.offset] = value;
      }
      if (hops >= call_.ranks - 1) {
        store_output(call_, place.index, value);
      }
    };
    if (hops < call_.ranks) {
      fold_chunk<2>(call_, 0, 2, chunk_after(round, hops), operand, pass_on);
    } else {
      copy_chunks(
          call_, 1, chunk_after(round, hops), [&](const Place& place) { return incoming[place.offset]; },
          pass_on);
    }
  }

  const KernelArguments& call_;
  const Session& session_;
  int hops_;
  std::uint32_t last_step_;
};

}  // namespace weft::coll::gpu
