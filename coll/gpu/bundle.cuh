#pragma once

// The buffers of several calls, as the one-shot algorithm sees those of one.

#include "coll/gpu/vector.cuh"

namespace weft::coll::gpu {

class BundledBuffers {
 public:
  __device__ explicit BundledBuffers(const Bundle& bundle) : bundle_(bundle) {}

  __device__ Vector load_for(int /*receiver*/, std::size_t index) const {
    const Bundle::Piece& piece = piece_at(index);
    return load({piece.input, piece.size_bytes}, index - piece.first_vector);
  }

  __device__ void store_from(int sender, std::size_t /*size_bytes*/, std::size_t index, Vector vector) const {
    const Bundle::Piece& piece = piece_at(index);
    const std::size_t offset = bundle_.has_a_block_per_sender ? sender * piece.size_bytes : 0;
    store({piece.output + offset}, piece.size_bytes, index - piece.first_vector, vector);
  }

  __device__ void store_result(std::size_t index, Vector vector) const { store_from(0, 0, index, vector); }

 private:
  __device__ const Bundle::Piece& piece_at(std::size_t index) const {
    int first = 0;
#pragma unroll 1
    for (int end = bundle_.count; end - first > 1;) {
      const int middle = (first + end) / 2;
      if (bundle_.pieces[middle].first_vector <= index) {
        first = middle;
      } else {
        end = middle;
      }
    }
    return bundle_.pieces[first];
  }

  const Bundle& bundle_;
};

}  // namespace weft::coll::gpu
