// Launches kernels whose blocks wait for each other or for other ranks. Such a kernel ends only if all its
// blocks are resident at once, and Weft's own kernels can run beside them.
//
// This header calls the program's CUDA runtime, for the GPU that is current there. It needs only C++17.

#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

#include "weft/error.h"
#include "weft/rank.h"

namespace weft {

struct LaunchOptions {
  dim3 blocks;
  dim3 threads;
  std::size_t shared_bytes = 0;  // dynamic
  cudaStream_t stream = nullptr;
};

namespace device {

// A kernel's parameter with one value, such as a handle, for each image. See launch_images().
template <class T, unsigned int kMostImages = 16>
struct PerImage {
#ifdef __CUDACC__
  __device__ Rank image() const {
    return {static_cast<int>(blockIdx.y)};
  }
  __device__ T mine() const {
    return values[blockIdx.y];
  }
#endif

  T values[kMostImages];
};

}  // namespace device

namespace detail {

inline void check_cuda(cudaError_t result, const std::string& doing) {
  if (result != cudaSuccess) {
    cudaGetLastError();  // or the program's next check would report it again
    throw Error(Error::Kind::kSystem,
                doing + ": " + cudaGetErrorString(result) + " (" + cudaGetErrorName(result) + ")");
  }
}

inline std::size_t volume(dim3 extent) {
  return std::size_t{extent.x} * extent.y * extent.z;
}

// How many blocks of one kernel the current GPU holds.
class Residency {
 public:
  Residency(const std::string& call, const void* kernel, dim3 threads, std::size_t shared_bytes) {
    cudaFuncAttributes limits{};
    check_cuda(cudaFuncGetAttributes(&limits, kernel), call + ": cannot load the kernel");
    const auto most_threads = static_cast<std::size_t>(limits.maxThreadsPerBlock);
    if (volume(threads) == 0 || volume(threads) > most_threads) {
      throw Error(Error::Kind::kInvalidArgument, call + ": a block of " + std::to_string(volume(threads)) +
                                                     " threads, where this kernel takes 1 to " +
                                                     std::to_string(most_threads));
    }
    if (shared_bytes > static_cast<std::size_t>(limits.maxDynamicSharedSizeBytes)) {
      throw Error(Error::Kind::kInvalidArgument,
                  call + ": " + std::to_string(shared_bytes) +
                      " bytes of dynamic shared memory, where this kernel takes at most " +
                      std::to_string(limits.maxDynamicSharedSizeBytes));
    }

    const std::string asking = call + ": cannot tell how many blocks the GPU holds";
    int gpu = 0;
    check_cuda(cudaGetDevice(&gpu), asking);
    check_cuda(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, gpu), asking);
    check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_on_each_, kernel,
                                                             static_cast<int>(volume(threads)), shared_bytes),
               asking);
  }

  // A block of Weft's needs at most a quarter of a multiprocessor, all on one. The GPU may spread the places
  // that stay free in any way, so there must be too many for each multiprocessor to have less than a quarter.
  int most_blocks() const {
    const int quarter = (blocks_on_each_ + 3) / 4;
    const int left_free = multiprocessors_ * (quarter - 1) + 1;
    return std::max(0, multiprocessors_ * blocks_on_each_ - left_free);
  }

  std::string describe() const {
    return "at most " + std::to_string(most_blocks()) +
           " fit beside Weft's own work (multiprocessors: " + std::to_string(multiprocessors_) +
           ", blocks on each: " + std::to_string(blocks_on_each_) + ")";
  }

 private:
  int multiprocessors_ = 0;
  int blocks_on_each_ = 0;
};

inline void launch_resident(const std::string& call, const void* kernel, const LaunchOptions& options,
                            void** arguments) {
  const std::size_t blocks = volume(options.blocks);
  const Residency residency(call, kernel, options.threads, options.shared_bytes);
  if (blocks == 0) {
    throw Error(Error::Kind::kInvalidArgument, call + ": the grid has no blocks; " + residency.describe());
  }
  if (blocks > static_cast<std::size_t>(residency.most_blocks())) {
    throw Error(Error::Kind::kOutOfResources,
                call + ": " + std::to_string(blocks) + " blocks of " +
                    std::to_string(volume(options.threads)) + " threads and " +
                    std::to_string(options.shared_bytes) +
                    " bytes of dynamic shared memory cannot all be resident: " + residency.describe());
  }
  check_cuda(cudaLaunchCooperativeKernel(kernel, options.blocks, options.threads, arguments,
                                         options.shared_bytes, options.stream),
             call);
}

}  // namespace detail

// The most blocks that launch() takes, and that launch_images() takes for all images together. Kernels that
// wait for each other on one GPU share this room. Like a first launch, it may wait for running kernels.
template <class... Parameters>
int most_resident_blocks(void (*kernel)(Parameters...), dim3 threads, std::size_t shared_bytes = 0) {
  return detail::Residency("most_resident_blocks", reinterpret_cast<const void*>(kernel), threads,
                           shared_bytes)
      .most_blocks();
}

// Queues a cooperative launch, so the kernel may synchronise its grid. Throws for too many blocks.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchOptions& options,
            std::decay_t<Parameters>... arguments) {
  void* addresses[] = {&arguments..., nullptr};
  detail::launch_resident("launch", reinterpret_cast<const void*>(kernel), options, addresses);
}

// Runs a kernel for all images of a weft::Images in one launch. Each gets a row of the grid, of
// `options.blocks` blocks: blockIdx.y is the image, and blockIdx.x and gridDim.x count within it. So
// this_grid() spans all images, and is no group for their calls.
template <class T, unsigned int kMostImages, class... Parameters>
void launch_images(void (*kernel)(device::PerImage<T, kMostImages>, Parameters...), LaunchOptions options,
                   const std::vector<std::decay_t<T>>& values, std::decay_t<Parameters>... arguments) {
  const std::string call = "launch of " + std::to_string(values.size()) + " images";
  if (values.empty() || values.size() > kMostImages) {
    throw Error(Error::Kind::kInvalidArgument,
                call + ": the kernel's PerImage holds 1 to " + std::to_string(kMostImages));
  }
  if (options.blocks.y != 1 || options.blocks.z != 1) {
    throw Error(Error::Kind::kInvalidArgument, call + ": an image's blocks have one dimension, but y is " +
                                                   std::to_string(options.blocks.y) + " and z is " +
                                                   std::to_string(options.blocks.z));
  }
  options.blocks.y = static_cast<unsigned int>(values.size());
  device::PerImage<T, kMostImages> each{};
  std::copy(values.begin(), values.end(), each.values);
  void* addresses[] = {&each, &arguments...};
  detail::launch_resident(call, reinterpret_cast<const void*>(kernel), options, addresses);
}

}  // namespace weft
