#pragma once

// One shot: each rank sends each other its part. What arrives is stored, or combined in rank order.
//
// As packets, all goes in one round with no fence, at half the bandwidth. Through the boxes, step r receives
// round r - 1 and sends round r. The rounds alternate between the two boxes, so the signal that says that a
// round has been sent also frees the box of the next.

#include "coll/gpu/batches.cuh"
#include "coll/gpu/session.cuh"

namespace weft::coll::gpu {

// The buffers of one call.
class PlainBuffers {
 public:
  __device__ explicit PlainBuffers(const KernelArguments& call) : call_(call) {}

  __device__ Vector load_for(int receiver, std::size_t index) const {
    return load(call_.to[receiver], index);
  }
  __device__ void store_from(int sender, std::size_t size_bytes, std::size_t index, Vector vector) const {
    store(call_.from[sender], size_bytes, index, vector);
  }
  __device__ void store_result(std::size_t index, Vector vector) const { store_output(call_, index, vector); }

 private:
  const KernelArguments& call_;
};

template <bool kInPackets, class Buffers = PlainBuffers>
class OneShot {
 public:
  static constexpr bool kSignals = !kInPackets;

  __device__ OneShot(const KernelArguments& call, const Session& session, Buffers buffers)
      : call_(call), session_(session), buffers_(buffers) {}

  __device__ bool step(std::uint32_t step) const {
    if (step != 0) {
      if (call_.end_operand == 0) {
        store_arrivals(step - 1);
      } else {
        combine_arrivals(step - 1);
      }
      if (kInPackets || step == rounds()) {
        return false;
      }
    }
    send(step);
    return true;
  }

 private:
  // No host needs to know how much the other ranks of an all-to-all send.
  __device__ std::uint32_t rounds() const {
    std::size_t largest_bytes = 0;
#pragma unroll 1
    for (int sender = 0; sender < call_.ranks; ++sender) {
      largest_bytes = max(largest_bytes, session_.heard(sender, kLargestBytes));
    }
    return rounds_for(call_, largest_bytes, 1);
  }

  __device__ Place place_in(std::size_t size_bytes, int rank, std::uint32_t round,
                            std::uint32_t offset) const {
    const std::size_t index = chunk_start(call_, round, 1, 0) + offset;
    return {rank, offset, index, has_vector(size_bytes, index)};
  }

  __device__ void send(std::uint32_t round) const {
    const auto locate = [&](int chunk, std::uint32_t offset) {
      const int receiver = rank_ahead(call_, chunk + 1);
      return place_in(call_.to[receiver].size_bytes, receiver, round, offset);
    };
    const auto deliver = [&](const Place& place, Vector value) {
      if (place.rank == call_.rank) {
        buffers_.store_from(place.rank, call_.to[place.rank].size_bytes, place.index, value);
      } else if (kInPackets) {
        session_.send_packets(place.rank, place.index, value);
      } else {
        session_.slot(place.rank, round % 2, call_.rank)[place.offset] = value;
      }
    };
    // The last of a whole lap is this rank's own part, which a reduction leaves where it is.
    copy_chunks(
        call_, call_.end_operand == 0 ? call_.ranks : call_.ranks - 1, locate,
        [&](const Place& place) { return buffers_.load_for(place.rank, place.index); }, deliver);
  }

  __device__ Vector arrival(int sender, std::uint32_t round, const Place& place) const {
    return kInPackets ? session_.receive_packets(sender, place.index)
                      : session_.slot(call_.rank, round % 2, sender)[place.offset];
  }

  // What does not fit is dropped, and the session reports it.
  __device__ std::size_t bytes_from(int sender) const {
    return min(session_.heard(sender, kBytesForYou), call_.from[sender].size_bytes);
  }

  __device__ void store_arrivals(std::uint32_t round) const {
    const auto locate = [&](int chunk, std::uint32_t offset) {
      const int sender = rank_ahead(call_, call_.ranks - 1 - chunk);
      return place_in(bytes_from(sender), sender, round, offset);
    };
    copy_chunks(
        call_, call_.ranks - 1, locate, [&](const Place& place) { return arrival(place.rank, round, place); },
        [&](const Place& place, Vector value) {
          buffers_.store_from(place.rank, bytes_from(place.rank), place.index, value);
        });
  }

  __device__ void combine_arrivals(std::uint32_t round) const {
    const auto locate = [&](int /*chunk*/, std::uint32_t offset) {
      return place_in(call_.output.size_bytes, call_.rank, round, offset);
    };
    const auto operand = [&](int sender, const Place& place) {
      return sender == call_.rank ? buffers_.load_for(sender, place.index) : arrival(sender, round, place);
    };
    // A chunk of packets has at most one vector for each thread.
    fold_chunk<kInPackets ? 1 : 4>(
        call_, call_.first_operand, call_.end_operand, locate, operand,
        [&](const Place& place, Vector value) { buffers_.store_result(place.index, value); });
  }

  const KernelArguments& call_;
  const Session& session_;
  Buffers buffers_;
};

}  // namespace weft::coll::gpu
