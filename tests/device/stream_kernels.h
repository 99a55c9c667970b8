#pragma once

// The program's side of the stream-ordered scenarios.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace weft::test {

// Loads the next two kernels, as a first launch waits for all that runs.
void load_stream_kernels();
// Holds up the stream until a word of pinned memory is not zero.
void wait_on_stream(const std::uint64_t* gate, cudaStream_t stream);
// Adds to each byte the one in `from`, or 1 if that is null.
void add_on_stream(std::byte* to, const std::byte* from, std::size_t size_bytes, cudaStream_t stream);
// A kernel that nothing else launches, so that CUDA has yet to load it.
void launch_a_new_kernel(cudaStream_t stream);

}  // namespace weft::test
