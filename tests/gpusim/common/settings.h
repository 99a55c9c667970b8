#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "tests/gpusim/common/machine.h"

// The command's options. Each reaches the driver as a number in an environment variable.
namespace weft::gpusim {

struct Setting {
  const char* variable;
  std::int64_t fallback;
  std::int64_t least;
  std::int64_t most;
};

enum class PeerAccess : std::uint8_t { kNone, kWorking, kLosesWrites };
enum class MulticastSupport : std::uint8_t { kNone, kWorking, kFailsToBind, kLosesWrites };

inline constexpr Setting kDevicesSetting{"GPUSIM_DEVICES", 1, 1, kMostDevices};
inline constexpr Setting kMultiprocessorsSetting{"GPUSIM_MULTIPROCESSORS", 4, 1, kMostMultiprocessors};
inline constexpr Setting kMemorySetting{"GPUSIM_MEMORY", std::int64_t{4} << 30, 1, std::int64_t{32} << 30};
inline constexpr Setting kSeedSetting{"GPUSIM_SEED", 1, 0, std::numeric_limits<std::int64_t>::max()};
inline constexpr Setting kPatienceSetting{"GPUSIM_PATIENCE", 120, 0, 1'000'000};
inline constexpr Setting kPeerAccessSetting{"GPUSIM_PEER_ACCESS", static_cast<int>(PeerAccess::kWorking), 0,
                                            static_cast<int>(PeerAccess::kLosesWrites)};
inline constexpr Setting kMulticastSetting{"GPUSIM_MULTICAST", 0, 0,
                                           static_cast<int>(MulticastSupport::kLosesWrites)};
inline constexpr Setting kTimeSlicesSetting{"GPUSIM_TIME_SLICES", 0, 0, 1};
inline constexpr Setting kNativeAtomicsSetting{"GPUSIM_NATIVE_ATOMICS", 1, 0, 1};
inline constexpr Setting kCheckOrderingSetting{"GPUSIM_CHECK_ORDERING", 0, 0, 1};
inline constexpr Setting kEarlyUploadsSetting{"GPUSIM_EARLY_UPLOADS", 0, 0, 1};
inline constexpr Setting kReorderRdmaWritesSetting{"GPUSIM_REORDER_RDMA_WRITES", 0, 0, 1};

// An option that is followed by its number.
struct NumberOption {
  std::string_view name;
  const Setting* setting;
};

inline constexpr NumberOption kNumberOptions[] = {
    {"--devices", &kDevicesSetting},   {"--multiprocessors", &kMultiprocessorsSetting},
    {"--memory", &kMemorySetting},     {"--seed", &kSeedSetting},
    {"--patience", &kPatienceSetting},
};

struct FlagOption {
  std::string_view name;
  const Setting* setting;
  std::int64_t value;
};

inline constexpr FlagOption kFlagOptions[] = {
    {"--no-peer-access", &kPeerAccessSetting, static_cast<int>(PeerAccess::kNone)},
    {"--lose-peer-writes", &kPeerAccessSetting, static_cast<int>(PeerAccess::kLosesWrites)},
    {"--multicast", &kMulticastSetting, static_cast<int>(MulticastSupport::kWorking)},
    {"--fail-multicast-binding", &kMulticastSetting, static_cast<int>(MulticastSupport::kFailsToBind)},
    {"--lose-multicast-writes", &kMulticastSetting, static_cast<int>(MulticastSupport::kLosesWrites)},
    {"--no-native-atomics", &kNativeAtomicsSetting, 0},
    {"--check-ordering", &kCheckOrderingSetting, 1},
    {"--early-uploads", &kEarlyUploadsSetting, 1},
    {"--reorder-rdma-writes", &kReorderRdmaWritesSetting, 1},
    {"--time-slices", &kTimeSlicesSetting, 1},
};

// The path of the memory file that the processes of one machine share, and that file's name.
inline constexpr const char* kLedgerVariable = "GPUSIM_LEDGER";
inline constexpr const char* kLedgerName = "gpusim-ledger";
// The same for the check of ordering.
inline constexpr const char* kHistoryVariable = "GPUSIM_HISTORY";
inline constexpr const char* kHistoryName = "gpusim-history";

}  // namespace weft::gpusim
