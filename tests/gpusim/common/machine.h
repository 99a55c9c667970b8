#pragma once

#include <cstddef>
#include <cstdint>

// The simulated machine: small sm_90 cards.
namespace weft::gpusim {

inline constexpr int kArchitecture = 90;
inline constexpr int kWarpSize = 32;
inline constexpr int kThreadsPerBlock = 1024;
inline constexpr unsigned kLargestBlock[] = {1024, 1024, 64};
inline constexpr unsigned kLargestGrid[] = {0x7fffffff, 0xffff, 0xffff};
inline constexpr int kThreadsPerMultiprocessor = 2048;
inline constexpr int kBlocksPerMultiprocessor = 32;
inline constexpr int kSharedBytesPerBlock = 48 << 10;
inline constexpr int kSharedBytesPerMultiprocessor = 228 << 10;

// Fresh memory holds this, so that code which counts on zeros fails.
inline constexpr std::byte kUninitializedByte{0xcd};

inline constexpr int kMostHardwareQueues = 32;
inline constexpr int kMostDevices = 64;
inline constexpr int kMostMultiprocessors = 256;

}  // namespace weft::gpusim
