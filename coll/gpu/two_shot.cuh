#pragma once

// Two shots: reduce-scatter, then all-gather. In each round a block takes one chunk for each owner.
//
//   scatter   store each other owner's chunk of the input in its inbox;                      signal
//   reduce    wait; combine the own chunk, and store it in the output and in the outboxes;   signal
//   gather    wait; copy the other chunks from the own outbox to the output
//
// Step 2r gathers round r - 1 and scatters round r; step 2r + 1 reduces round r. The two signals also free
// the boxes: a rank signals only when it has read the box that its peers write next.
//
// A reduce has one output, and a broadcast one operand. Their root owns nothing, so the data crosses its link
// once in each direction at the most.

#include "coll/gpu/batches.cuh"
#include "coll/gpu/session.cuh"

namespace weft::coll::gpu {

class TwoShot {
 public:
  static constexpr bool kSignals = true;

  __device__ TwoShot(const KernelArguments& call, const Session& session) : call_(call), session_(session) {}

  __device__ bool step(std::uint32_t step) const {
    const std::uint32_t round = step / 2;
    if (step % 2 == 1) {
      reduce(round);
      return true;
    }
    if (round != 0) {
      gather(round - 1);
    }
    const bool has_data = round == 0 || has_vector(call_.largest_bytes, first_vector_of(round));
    if (has_data) {
      scatter(round);
    }
    return has_data;
  }

 private:
  static constexpr std::uint32_t kInbox = 0;
  static constexpr std::uint32_t kOutbox = 1;

  // Of the whole grid, so that all blocks take as many rounds.
  __device__ std::size_t first_vector_of(std::uint32_t round) const {
    return (std::size_t{round} * gridDim.x * call_.owners) << call_.chunk_shift;
  }

  __device__ Place place_in(std::size_t size_bytes, int owner, std::uint32_t round,
                            std::uint32_t offset) const {
    const int chunk = owner - call_.first_owner + (owner < call_.first_owner ? call_.ranks : 0);
    const std::size_t index = chunk_start(call_, round, call_.owners, chunk) + offset;
    return {owner, offset, index, chunk < call_.owners && has_vector(size_bytes, index)};
  }

  template <class Load, class Store>
  __device__ void copy_others_chunks(const Part& part, std::uint32_t round, Load load, Store store) const {
    const auto locate = [&](int chunk, std::uint32_t offset) {
      return place_in(part.size_bytes, rank_ahead(call_, chunk + 1), round, offset);
    };
    copy_chunks(call_, part.size_bytes == 0 ? 0 : call_.ranks - 1, locate, load, store);
  }

  __device__ void scatter(std::uint32_t round) const {
    copy_others_chunks(
        call_.input, round, [&](const Place& place) { return load(call_.input, place.index); },
        [&](const Place& place, Vector value) {
          session_.slot(place.rank, kInbox, call_.rank)[place.offset] = value;
        });
  }

  __device__ void gather(std::uint32_t round) const {
    copy_others_chunks(
        call_.output, round,
        [&](const Place& place) { return session_.slot(call_.rank, kOutbox, place.rank)[place.offset]; },
        [&](const Place& place, Vector value) { store_output(call_, place.index, value); });
  }

  __device__ void reduce(std::uint32_t round) const {
    const auto locate = [&](int /*chunk*/, std::uint32_t offset) {
      return place_in(call_.largest_bytes, call_.rank, round, offset);
    };
    const auto operand = [&](int sender, const Place& place) {
      return sender == call_.rank ? load(call_.input, place.index)
                                  : session_.slot(call_.rank, kInbox, sender)[place.offset];
    };
    fold_chunk(call_, call_.first_operand, call_.end_operand, locate, operand,
               [&](const Place& place, Vector result) { pass_on(place, result); });
  }

  __device__ void pass_on(const Place& place, Vector result) const {
#pragma unroll 1
    for (int distance = 1; distance < call_.ranks; ++distance) {
      if (const int taker = rank_ahead(call_, distance); (call_.takers >> taker & 1) != 0) {
        session_.slot(taker, kOutbox, call_.rank)[place.offset] = result;
      }
    }
    if (call_.output.size_bytes != 0) {
      store_output(call_, place.index, result);
    }
  }

  const KernelArguments& call_;
  const Session& session_;
};

}  // namespace weft::coll::gpu
