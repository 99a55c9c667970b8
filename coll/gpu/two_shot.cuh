#pragma once

// Two-shot allreduce: reduce-scatter, then all-gather. In each round a block takes one stretch of the buffer,
// with one chunk for each rank.
//
//   scatter   store each other rank's chunk of the input in its inbox;                 signal
//   reduce    wait; reduce the own chunk, store it in the output and in every outbox;  signal
//   gather    wait; copy the other chunks from the own outbox to the output
//
// Step 2r gathers round r - 1 and scatters round r; step 2r + 1 reduces round r. The two signals also free
// the boxes: a rank signals only when it has read the box that its peers write next.

#include "coll/gpu/combine.cuh"
#include "coll/gpu/system_scope.cuh"

namespace weft::coll::gpu {

class TwoShot {
 public:
  __device__ explicit TwoShot(const KernelArguments& call)
      : call_(call), signals_(control_of(call, call.rank).signals_sent[blockIdx.x]) {}

  __device__ void run() {
#pragma unroll 1
    for (std::uint32_t step = call_.first_step; step < call_.end_step; ++step) {
      const bool first = step == 0;
      const bool last = step == call_.steps - 1;
      if (!first && !wait()) {
        return;
      }
      const std::uint32_t round = step / 2;
      if (step % 2 == 1) {
        reduce(round);
      } else {
        if (!first) {
          gather(round - 1);
        }
        if (!last) {
          scatter(round);
        }
      }
      if (!last) {
        signal();
      }
    }
  }

 private:
  // A thread issues this many loads before it uses the first.
  static constexpr std::uint32_t kBatch = 4;
  static constexpr std::uint32_t kBatchVectors = kBatch * kBlockThreads;

  // One vector of one rank's chunk.
  struct Place {
    int rank;
    std::uint32_t offset;
    std::size_t index;  // in the caller's buffers
    bool exists;
  };

  // `number` counts through the chunks of the `chunks` ranks from `distance` places ahead.
  __device__ Place locate(std::uint32_t round, int distance, std::uint32_t chunks,
                          std::uint32_t number) const {
    const std::uint32_t chunk = number >> call_.chunk_shift;
    const std::uint32_t offset = number - (chunk << call_.chunk_shift);
    const int rank = rank_ahead(call_, distance + static_cast<int>(chunk));
    const std::size_t stretch = std::size_t{round} * gridDim.x + blockIdx.x;
    const std::size_t index = ((stretch * call_.ranks + rank) << call_.chunk_shift) + offset;
    return {rank, offset, index, chunk < chunks && in_buffer(call_, index)};
  }

  __device__ Vector& box(std::size_t box_offset, int owner, int sender, std::uint32_t offset) const {
    auto* slots = reinterpret_cast<Vector*>(call_.scratch[owner] + box_offset);
    return slots[(blockIdx.x * call_.ranks + sender) * call_.layout.slot_vectors + offset];
  }
  __device__ Vector& inbox(int owner, int sender, std::uint32_t offset) const {
    return box(call_.layout.inbox_offset, owner, sender, offset);
  }
  __device__ Vector& outbox(int owner, int sender, std::uint32_t offset) const {
    return box(call_.layout.outbox_offset, owner, sender, offset);
  }

  template <class Visitor>
  __device__ static void for_each_in(const Place (&batch)[kBatch], Visitor visit) {
#pragma unroll
    for (std::uint32_t item = 0; item < kBatch; ++item) {
      if (batch[item].exists) {
        visit(item, batch[item]);
      }
    }
  }

  template <class Visitor>
  __device__ void for_each_batch(std::uint32_t round, int distance, std::uint32_t chunks,
                                 Visitor visit) const {
#pragma unroll 1
    for (std::uint32_t first = threadIdx.x; first < chunks << call_.chunk_shift; first += kBatchVectors) {
      Place batch[kBatch];
#pragma unroll
      for (std::uint32_t item = 0; item < kBatch; ++item) {
        batch[item] = locate(round, distance, chunks, first + item * kBlockThreads);
      }
      visit(batch);
    }
  }

  template <class Load, class Store>
  __device__ void copy_other_chunks(std::uint32_t round, Load load, Store store) const {
    for_each_batch(round, 1, call_.ranks - 1, [&](const Place(&batch)[kBatch]) {
      Vector values[kBatch] = {};
      for_each_in(batch, [&](std::uint32_t item, const Place& place) { values[item] = load(place); });
      for_each_in(batch, [&](std::uint32_t item, const Place& place) { store(place, values[item]); });
    });
  }

  __device__ void scatter(std::uint32_t round) const {
    copy_other_chunks(
        round, [&](const Place& place) { return load_input(call_, place.index); },
        [&](const Place& place, Vector value) { inbox(place.rank, call_.rank, place.offset) = value; });
  }

  __device__ void gather(std::uint32_t round) const {
    copy_other_chunks(
        round, [&](const Place& place) { return outbox(call_.rank, place.rank, place.offset); },
        [&](const Place& place, Vector value) { store_output(call_, place.index, value); });
  }

  __device__ void reduce(std::uint32_t round) const {
    for_each_batch(round, 0, 1, [&](const Place(&batch)[kBatch]) {
      Vector results[kBatch] = {};
#pragma unroll 1
      for (int sender = 0; sender < call_.ranks; ++sender) {
        fold_in(sender, batch, results);
      }
#pragma unroll 1
      for (int distance = 1; distance < call_.ranks; ++distance) {
        for_each_in(batch, [&](std::uint32_t item, const Place& place) {
          outbox(rank_ahead(call_, distance), call_.rank, place.offset) = results[item];
        });
      }
      for_each_in(batch, [&](std::uint32_t item, const Place& place) {
        store_output(call_, place.index, results[item]);
      });
    });
  }

  __device__ void fold_in(int sender, const Place (&batch)[kBatch], Vector (&results)[kBatch]) const {
    Vector operands[kBatch] = {};
    for_each_in(batch, [&](std::uint32_t item, const Place& place) {
      operands[item] =
          sender == call_.rank ? load_input(call_, place.index) : inbox(call_.rank, sender, place.offset);
    });
    const Reduction reduction = call_.reduction;
    for_each_in(batch, [&](std::uint32_t item, const Place&) {
      results[item] =
          sender == 0 ? operands[item] : combine(results[item], operands[item], reduction.type, reduction.op);
    });
  }

  // Thread r of the block speaks to rank r.
  __device__ bool speaks_to_a_peer() const {
    return threadIdx.x < call_.ranks && threadIdx.x != call_.rank;
  }

  // The barrier puts all threads' accesses before the release, which pairs with the acquire in wait().
  __device__ void signal() {
    ++signals_;
    __syncthreads();
    if (speaks_to_a_peer()) {
      store_release(&control_of(call_, threadIdx.x).signals_received[blockIdx.x][call_.rank], signals_);
    } else if (threadIdx.x == call_.rank) {
      control_of(call_, call_.rank).signals_sent[blockIdx.x] = signals_;
    }
  }

  // Waits until every peer has given as many signals as this block. All threads get the same answer.
  __device__ bool wait() const {
    bool arrived = true;
    if (speaks_to_a_peer()) {
      const std::uint64_t* received =
          &control_of(call_, call_.rank).signals_received[blockIdx.x][threadIdx.x];
      arrived = spin_until(call_, [&] { return load_acquire(received) >= signals_; });
    }
    return __syncthreads_or(!arrived) == 0;
  }

  const KernelArguments& call_;
  std::uint64_t signals_;
};

}  // namespace weft::coll::gpu
