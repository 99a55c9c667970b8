#pragma once

// Two shots, in which the switch does the sum and the fan-out. In each round a block takes one chunk for each
// owner.
//
//   fill     copy the input to the own inbox;                                            signal
//   switch   wait; load the own chunk from all inboxes, and store it in all outboxes;    signal
//   drain    wait; copy the own outbox to the output
//
// Step 2r drains round r - 1 and fills round r; step 2r + 1 uses the switch. Only the owner reduces a chunk,
// so all ranks get the same bits in whatever order the switch adds.
//
// A reduce-scatter stores its chunk in the own outbox only. An all-gather fills nothing, and stores its input
// in all outboxes. Peers use a rank's area only between its signal and theirs, so calls need no parity.

#include "coll/gpu/batches.cuh"
#include "coll/gpu/session.cuh"
#include "coll/gpu/switch/multimem.cuh"

namespace weft::coll::gpu {

class ThroughSwitch {
 public:
  static constexpr bool kSignals = true;

  __device__ ThroughSwitch(const KernelArguments& call, const Session& /*session*/,
                           const SwitchArguments& area)
      : call_(call), area_(area), rounds_(rounds_for(call, call.largest_bytes, chunks_of_a_part())) {}

  __device__ bool step(std::uint32_t step) const {
    const std::uint32_t round = step / 2;
    if (step % 2 == 1) {
      use_switch(round);
    } else {
      if (round != 0) {
        drain(round - 1);
      }
      if (round == rounds_) {
        return false;
      }
      fill(round);
    }
    // Each step uses other addresses than the last. The signal begins with a barrier, so this one fence lies
    // between all of the block's accesses and those of the next step, in any rank.
    __syncthreads();
    if (threadIdx.x == 0) {
      fence_aliases();
    }
    return true;
  }

 private:
  using Kind = SwitchArguments::Kind;

  // An allreduce divides one part among the owners. The other calls have a part for each.
  __device__ bool is_divided() const { return area_.kind == Kind::kAllreduce; }
  __device__ int chunks_of_a_part() const { return is_divided() ? call_.ranks : 1; }
  __device__ const Part& input_for(int owner) const { return is_divided() ? call_.input : call_.to[owner]; }
  __device__ const Part& output_from(int owner) const {
    return area_.kind == Kind::kAllgather ? call_.from[owner] : call_.output;
  }

  __device__ Place place_in(const Part& part, int owner, std::uint32_t round, std::uint32_t offset) const {
    const std::size_t index =
        chunk_start(call_, round, chunks_of_a_part(), is_divided() ? owner : 0) + offset;
    return {owner, offset, index, has_vector(part.size_bytes, index)};
  }

  __device__ Vector* slot(Vector* box, int owner) const {
    return box + (blockIdx.x * call_.ranks + owner) * call_.layout.slot_vectors;
  }

  __device__ void fill(std::uint32_t round) const {
    copy_chunks(
        call_, area_.kind == Kind::kAllgather ? 0 : call_.ranks,
        [&](int owner, std::uint32_t offset) { return place_in(input_for(owner), owner, round, offset); },
        [&](const Place& place) { return load(input_for(place.rank), place.index); },
        [&](const Place& place, Vector value) { slot(area_.own.inbox, place.rank)[place.offset] = value; });
  }

  __device__ void drain(std::uint32_t round) const {
    const bool takes_all = area_.kind != Kind::kReduceScatter;
    const auto locate = [&](int chunk, std::uint32_t offset) {
      const int owner = takes_all ? chunk : call_.rank;
      return place_in(output_from(owner), owner, round, offset);
    };
    copy_chunks(
        call_, takes_all ? call_.ranks : 1, locate,
        [&](const Place& place) { return slot(area_.own.outbox, place.rank)[place.offset]; },
        [&](const Place& place, Vector value) {
          const Part& output = output_from(place.rank);
          store(output, output.size_bytes, place.index, value);
        });
  }

  __device__ void use_switch(std::uint32_t round) const {
    if (area_.kind == Kind::kAllgather) {
      spread(round);
    } else if (area_.operation < SwitchOperation::kSumDouble) {
      reduce<Vector>(round);
    } else if (area_.operation < SwitchOperation::kSumUint32) {
      reduce<std::uint64_t>(round);
    } else {
      reduce<std::uint32_t>(round);
    }
  }

  __device__ void spread(std::uint32_t round) const {
    const Part& input = call_.to[rank_ahead(call_, 1)];  // in place, a rank has no part for itself
    copy_chunks(
        call_, 1,
        [&](int /*chunk*/, std::uint32_t offset) { return place_in(input, call_.rank, round, offset); },
        [&](const Place& place) { return load(input, place.index); },
        [&](const Place& place, Vector value) {
          store_to_all(slot(area_.all.outbox, call_.rank) + place.offset, value);
        });
  }

  // The vectors of the own chunk that have data.
  __device__ std::uint32_t own_vectors(std::uint32_t round) const {
    const std::size_t first = place_in(call_.output, call_.rank, round, 0).index;
    const std::size_t end = (call_.output.size_bytes + kVectorBytes - 1) / kVectorBytes;
    return first < end ? static_cast<std::uint32_t>(min(end - first, std::size_t{1} << call_.chunk_shift))
                       : 0;
  }

  // Neighbouring threads take neighbouring words, whatever their size. A load crosses the switch twice, so a
  // thread issues a batch of them before it uses the first.
  template <class Word>
  __device__ void reduce(std::uint32_t round) const {
    constexpr std::uint32_t kBatch = 4;
    const std::uint32_t words = own_vectors(round) * (kVectorBytes / sizeof(Word));
    const auto* operands = reinterpret_cast<const Word*>(slot(area_.all.inbox, call_.rank));
#pragma unroll 1
    for (std::uint32_t first = threadIdx.x; first < words; first += kBatch * kBlockThreads) {
      Word results[kBatch] = {};
#pragma unroll
      for (std::uint32_t item = 0; item < kBatch; ++item) {
        if (const std::uint32_t word = first + item * kBlockThreads; word < words) {
          results[item] = load_reduced(operands + word, area_.operation);
        }
      }
#pragma unroll
      for (std::uint32_t item = 0; item < kBatch; ++item) {
        if (const std::uint32_t word = first + item * kBlockThreads; word < words) {
          pass_on(word, results[item]);
        }
      }
    }
  }

  template <class Word>
  __device__ void pass_on(std::uint32_t word, Word result) const {
    if (area_.kind == Kind::kAllreduce) {
      store_to_all(reinterpret_cast<Word*>(slot(area_.all.outbox, call_.rank)) + word, result);
    } else {
      reinterpret_cast<Word*>(slot(area_.own.outbox, call_.rank))[word] = result;
    }
  }

  const KernelArguments& call_;
  const SwitchArguments& area_;
  std::uint32_t rounds_;
};

}  // namespace weft::coll::gpu
