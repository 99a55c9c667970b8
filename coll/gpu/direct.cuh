#pragma once

// For buffers that the ranks have mapped: no data passes through the scratch.
//
//   step 0   signal that the stream has come this far
//   step 1   wait; combine this rank's slice of the operands and store it in every output, or copy;   signal
//   step 2   wait until the peers are done with this rank's buffers
//
// Only one thread of one rank touches any vector, so a call may be in place.

#include "coll/gpu/batches.cuh"
#include "coll/gpu/session.cuh"

namespace weft::coll::gpu {

class Direct {
 public:
  static constexpr bool kSignals = true;

  __device__ Direct(const KernelArguments& call, const Session& /*session*/) : call_(call) {}

  __device__ bool step(std::uint32_t step) const {
    const std::uint32_t rounds = step == 1 ? rounds_for(call_, call_.largest_bytes, 1) : 0;
#pragma unroll 1
    for (std::uint32_t round = 0; round < rounds; ++round) {
      if (call_.end_operand == 0) {
        copy(chunk_start(call_, round, 1, 0));
      } else {
        combine(chunk_start(call_, round, 1, 0));
      }
    }
    return step != 2;
  }

 private:
  __device__ Place place_in(int rank, std::size_t start, std::uint32_t offset) const {
    return {rank, offset, start + offset, has_vector(call_.from[rank].size_bytes, start + offset)};
  }

  __device__ void store_in(int rank, const Place& place, Vector value) const {
    store(call_.to[rank], call_.to[rank].size_bytes, place.index, value);
  }

  __device__ void copy(std::size_t start) const {
    copy_chunks(
        call_, call_.ranks,
        [&](int chunk, std::uint32_t offset) { return place_in(rank_ahead(call_, chunk), start, offset); },
        [&](const Place& place) { return load(call_.from[place.rank], place.index); },
        [&](const Place& place, Vector value) { store_in(place.rank, place, value); });
  }

  __device__ void combine(std::size_t start) const {
    const auto pass_on = [&](const Place& place, Vector result) {
#pragma unroll 1
      for (int distance = 0; distance < call_.ranks; ++distance) {
        if (const int taker = rank_ahead(call_, distance); call_.to[taker].size_bytes != 0) {
          store_in(taker, place, result);
        }
      }
    };
    fold_chunk(
        call_, call_.first_operand, call_.end_operand,
        [&](int /*chunk*/, std::uint32_t offset) { return place_in(call_.first_operand, start, offset); },
        [&](int rank, const Place& place) { return load(call_.from[rank], place.index); }, pass_on);
  }

  const KernelArguments& call_;
};

}  // namespace weft::coll::gpu
