#pragma once

// Sixteen bytes at a time from and to a caller's memory, which may have any size and alignment.

#include "coll/gpu/kernel_arguments.h"

namespace weft::coll::gpu {

__device__ inline std::uint64_t join(std::uint32_t low, std::uint32_t high) {
  return low | std::uint64_t{high} << 32;
}

// The bytes of one vector, where they are short, misaligned or apart.
class Ragged {
 public:
  __device__ Ragged(std::byte* data, std::size_t run_bytes, std::int64_t stride, std::size_t offset,
                    std::size_t left_bytes)
      : at_(data + offset), count_(static_cast<std::uint32_t>(min(left_bytes, kVectorBytes))) {
    if (run_bytes != 0) {
      const std::size_t run = offset / run_bytes;
      gap_ = stride - static_cast<std::int64_t>(run_bytes);
      at_ += static_cast<std::int64_t>(run) * gap_;
      run_bytes_ = run_bytes;
      left_in_run_ = (run + 1) * run_bytes - offset;
    }
  }

  __device__ bool has_whole_words() const {
    return (reinterpret_cast<std::uintptr_t>(at_) | count_ | run_bytes_ | gap_) % sizeof(std::uint32_t) == 0;
  }

  template <class Word>
  __device__ Vector load() {
    Vector vector{};
    walk<Word>([&](const Word& word, std::uint32_t bit) {
      const std::uint64_t placed = std::uint64_t{word} << bit % 64;
      vector.low |= bit < 64 ? placed : 0;
      vector.high |= bit < 64 ? 0 : placed;
    });
    return vector;
  }

  template <class Word>
  __device__ void store(Vector vector) {
    walk<Word>([=](Word& word, std::uint32_t bit) {
      const std::uint64_t low = vector.low;
      const std::uint64_t high = vector.high;
      word = static_cast<Word>((bit < 64 ? low >> bit : high >> (bit - 64)));
    });
  }

 private:
  template <class Word, class Visit>
  __device__ void walk(Visit visit) {
#pragma unroll 1
    for (std::uint32_t done = 0; done < count_; done += sizeof(Word)) {
      visit(*reinterpret_cast<Word*>(at_), 8 * done);
      at_ += sizeof(Word);
      if ((left_in_run_ -= sizeof(Word)) == 0) {
        at_ += gap_;
        left_in_run_ = run_bytes_;
      }
    }
  }

  std::byte* at_;
  std::uint32_t count_;
  std::size_t run_bytes_ = kVectorBytes;
  std::size_t left_in_run_ = kVectorBytes;
  std::int64_t gap_ = 0;
};

// The rare cases stay out of line.
__device__ __noinline__ inline Vector load_ragged(std::byte* data, std::size_t run_bytes, std::int64_t stride,
                                                  std::size_t offset, std::size_t left_bytes) {
  Ragged bytes(data, run_bytes, stride, offset, left_bytes);
  return bytes.has_whole_words() ? bytes.load<std::uint32_t>() : bytes.load<std::uint8_t>();
}

__device__ __noinline__ inline void store_ragged(std::byte* data, std::size_t run_bytes, std::int64_t stride,
                                                 std::size_t offset, std::size_t left_bytes, Vector vector) {
  Ragged bytes(data, run_bytes, stride, offset, left_bytes);
  if (bytes.has_whole_words()) {
    bytes.store<std::uint32_t>(vector);
  } else {
    bytes.store<std::uint8_t>(vector);
  }
}

__device__ inline bool has_vector(std::size_t size_bytes, std::size_t index) {
  return index * kVectorBytes < size_bytes;
}

__device__ inline bool is_plain(const Part& part, std::size_t left_bytes) {
  return left_bytes >= kVectorBytes &&
         (reinterpret_cast<std::uintptr_t>(part.data) % kVectorBytes | part.run_bytes) == 0;
}

// The part has at least one byte of that vector. Zeros stand for the others.
__device__ inline Vector load(const Part& part, std::size_t index) {
  const std::size_t offset = index * kVectorBytes;
  if (is_plain(part, part.size_bytes - offset)) {
    return *reinterpret_cast<const Vector*>(part.data + offset);
  }
  return load_ragged(part.data, part.run_bytes, part.stride, offset, part.size_bytes - offset);
}

// Into the first `size_bytes` of the part.
__device__ inline void store(const Part& part, std::size_t size_bytes, std::size_t index, Vector vector) {
  const std::size_t offset = index * kVectorBytes;
  if (is_plain(part, size_bytes - offset)) {
    *reinterpret_cast<Vector*>(part.data + offset) = vector;
  } else {
    store_ragged(part.data, part.run_bytes, part.stride, offset, size_bytes - offset, vector);
  }
}

__device__ inline void store_output(const KernelArguments& call, std::size_t index, Vector vector) {
  store(call.output, call.output.size_bytes, index, vector);
}

}  // namespace weft::coll::gpu
