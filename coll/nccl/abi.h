// What Weft needs of NCCL's binary interface, which has not changed from 2.18 to 2.32. With these it builds
// without nccl.h.

#pragma once

#include <array>
#include <climits>
#include <cstddef>

namespace weft::coll::nccl {

constexpr int version_code(int major, int minor, int patch = 0) {
  return 10000 * major + 100 * minor + patch;
}

constexpr int kOldestVersion = version_code(2, 18);
constexpr int kFirstVersionWithFp8 = version_code(2, 24);

enum class Outcome : int {
  kSuccess,
  kCudaError,
  kSystemError,
  kInternalError,
  kInvalidArgument,
  kInvalidUsage,
  kRemoteError,
  kInProgress,
  kTimeout,
};

enum class Type : int {
  kInt8,
  kUint8,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kFloat,
  kDouble,
  kBfloat16,
  kE4m3,
  kE5m2,
};

enum class Op : int { kSum, kProduct, kMax, kMin, kAverage };

struct OpaqueCommunicator;
using Handle = OpaqueCommunicator*;

struct UniqueId {
  std::array<char, 128> bytes{};
};

// As of 2.18. A later NCCL sees from the size and the version which fields are missing.
struct Config {
  static constexpr int kDefault = INT_MIN;
  static constexpr unsigned kMagic = 0xcafebeef;

  std::size_t size_bytes = sizeof(Config);
  unsigned magic = kMagic;
  unsigned version = kOldestVersion;
  int blocking = kDefault;
  int cluster_size = kDefault;
  int least_blocks = kDefault;
  int most_blocks = kDefault;
  const char* network = nullptr;
  int shares_with_children = kDefault;
  int traffic_class = kDefault;  // from 2.26, in what was padding
};
static_assert(sizeof(Config) == 48);

}  // namespace weft::coll::nccl
