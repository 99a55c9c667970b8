#include "bench/on_stream/buffers.h"

namespace weft::bench::on_stream {
namespace {

constexpr unsigned kThreads = 256;

// Small whole numbers, whose sums are exact in any order.
__device__ float input_element(int rank, std::size_t index) {
  return static_cast<float>((index + 31 * static_cast<std::size_t>(rank)) % 251 + 1);
}

struct Expectation {
  __device__ float operator()(std::size_t index) const {
    const std::size_t own_start = static_cast<std::size_t>(rank) * share;
    switch (kind) {
      case Kind::kAllreduce:
        return sum_at(index);
      case Kind::kReduceScatter:
        return sum_at(own_start + index);
      case Kind::kAllgather:
        return input_element(static_cast<int>(index / share), index % share);
      case Kind::kBroadcast:
        return input_element(0, index);
      case Kind::kAlltoall:
        return input_element(static_cast<int>(index / share), own_start + index % share);
      default:
        return input_element(rank, index);
    }
  }

  __device__ float sum_at(std::size_t index) const {
    float sum = 0;
    for (int other = 0; other < ranks; ++other) {
      sum += input_element(other, index);
    }
    return sum;
  }

  Kind kind;
  int rank;
  int ranks;
  std::size_t share;
};

__device__ std::size_t own_index() {
  return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

__global__ void fill(float* data, std::size_t count, int rank) {
  if (const std::size_t index = own_index(); index < count) {
    data[index] = input_element(rank, index);
  }
}

__global__ void count_mistakes(const float* data, std::size_t count, Expectation expected,
                               unsigned long long* mistakes) {
  if (const std::size_t index = own_index(); index < count && data[index] != expected(index)) {
    atomicAdd(mistakes, 1ULL);
  }
}

unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>((count + kThreads - 1) / kThreads);
}

}  // namespace

Buffers::Buffers(const Crew& crew, std::size_t most_bytes, cudaStream_t stream)
    : crew_(crew),
      most_count_(most_bytes / sizeof(float)),
      stream_(stream),
      memory_(zeroed_on_gpu<float>(2 * most_count_ * static_cast<std::size_t>(crew.local_images))),
      mistakes_(zeroed_on_gpu<unsigned long long>(1)) {
  for (int image = 0; image < crew_.local_images; ++image) {
    fill<<<blocks_for(most_count_), kThreads, 0, stream_>>>(start_of(2 * image), most_count_,
                                                            crew_.rank_of(image));
  }
  // A kernel's first launch waits for all others, so it must not come behind a collective.
  count_mistakes<<<1, 1, 0, stream_>>>(nullptr, 0, {}, nullptr);
  check(cudaGetLastError(), "launching a kernel");
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

void Buffers::reset(const Row& row) const {
  for (int image = 0; image < crew_.local_images; ++image) {
    const std::span<float> data = output(image, row);
    if (row.kind == Kind::kBroadcast && crew_.rank_of(image) == 0) {
      fill<<<blocks_for(data.size()), kThreads, 0, stream_>>>(data.data(), data.size(), 0);
    } else {
      check(cudaMemsetAsync(data.data(), 0, data.size_bytes(), stream_), "cudaMemsetAsync");
    }
  }
}

void Buffers::verify(const Row& row) const {
  const int images = row.kind == Kind::kCopy ? 1 : crew_.local_images;
  for (int image = 0; image < images; ++image) {
    const std::span<float> data = output(image, row);
    const Expectation expected{row.kind, crew_.rank_of(image), crew_.ranks(), row.share(crew_.ranks())};
    count_mistakes<<<blocks_for(data.size()), kThreads, 0, stream_>>>(data.data(), data.size(), expected,
                                                                      mistakes_.get());
  }
  check(cudaGetLastError(), "launching a kernel");
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  unsigned long long mistakes = 0;
  check(cudaMemcpy(&mistakes, mistakes_.get(), sizeof(mistakes), cudaMemcpyDeviceToHost), "cudaMemcpy");
  if (mistakes != 0) {
    throw std::runtime_error(std::to_string(mistakes) + " elements are wrong");
  }
}

}  // namespace weft::bench::on_stream
