#pragma once

#include <span>

#include "bench/in_kernel/cuda_support.h"
#include "bench/on_stream/rows.h"

namespace weft::bench::on_stream {

// An input and an output for each local image, in one allocation. The inputs never change.
class Buffers {
 public:
  Buffers(const Crew& crew, std::size_t most_bytes, cudaStream_t stream);

  const Crew& crew() const { return crew_; }
  std::span<float> all() const {
    return {memory_.get(), 2 * most_count_ * static_cast<std::size_t>(crew_.local_images)};
  }
  std::span<float> input(int image, const Row& row) const {
    return {start_of(2 * image), row.input_count(crew_.ranks())};
  }
  std::span<float> output(int image, const Row& row) const {
    return {start_of(2 * image + 1), row.output_count(crew_.ranks())};
  }

  // Spoils the outputs, but for that of a broadcast's root.
  void reset(const Row& row) const;
  // Waits for the stream, and throws if an element of an output is wrong.
  void verify(const Row& row) const;

 private:
  float* start_of(int buffer) const { return memory_.get() + static_cast<std::size_t>(buffer) * most_count_; }

  Crew crew_;
  std::size_t most_count_;
  cudaStream_t stream_;
  OnGpu<float> memory_;
  OnGpu<unsigned long long> mistakes_;
};

}  // namespace weft::bench::on_stream
