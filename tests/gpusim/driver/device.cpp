#include "tests/gpusim/driver/device.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {
namespace {

constexpr int kRegistersPerMultiprocessor = 65536;

constexpr std::pair<CUdevice_attribute, int> kAttributes[] = {
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, kArchitecture / 10},
    {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, kArchitecture % 10},
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kWarpSize},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kThreadsPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, kThreadsPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, kBlocksPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, kLargestBlock[0]},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, kLargestBlock[1]},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, kLargestBlock[2]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, kLargestGrid[0]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, kLargestGrid[1]},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, kLargestGrid[2]},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, kSharedBytesPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, kSharedBytesPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, kSharedBytesPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, kRegistersPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, kRegistersPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, 64 << 10},
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'000'000},  // kHz
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
    {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS, CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST},
};

std::string_view read_text(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? text : "";
}

template <class Value = int>
Value read_setting(const Setting& setting) {
  const std::string_view text = read_text(setting.variable);
  const auto value = text.empty() ? setting.fallback : parse_integer(text);
  if (!value || *value < setting.least || *value > setting.most) {
    unsupported(concat(setting.variable, '=', text, "; it takes a number from ", setting.least, " to ",
                       setting.most));
  }
  return static_cast<Value>(*value);
}

// The card's number comes first, so that short prefixes differ.
CUuuid uuid_of(int card) {
  CUuuid uuid{};
  std::memcpy(uuid.bytes + 1, "Weft simulation", sizeof uuid.bytes - 1);
  uuid.bytes[0] = static_cast<char>(card);
  return uuid;
}

std::string uuid_text(int card) {
  const CUuuid uuid = uuid_of(card);
  std::string text = "GPU-";
  for (std::size_t index = 0; index < sizeof uuid.bytes; ++index) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(uuid.bytes[index]));
    text += concat(index >= 4 && index <= 10 && index % 2 == 0 ? "-" : "", digits);
  }
  return text;
}

std::optional<int> find_card(std::string_view name, int count) {
  for (int card = 0; card < count; ++card) {
    if (parse_integer(name) == card ||
        (name.size() > std::strlen("GPU-0") && uuid_text(card).starts_with(name))) {
      return card;
    }
  }
  return std::nullopt;
}

// As in CUDA, the list ends at the first entry that names no card.
std::vector<int> visible_cards(int count) {
  std::vector<int> cards;
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  if (variable == nullptr) {
    for (int card = 0; card < count; ++card) {
      cards.push_back(card);
    }
    return cards;
  }
  for (std::string_view list = variable; !list.empty();) {
    const std::string_view name = list.substr(0, list.find(','));
    list.remove_prefix(std::min(name.size() + 1, list.size()));
    const auto card = find_card(name, count);
    if (!card) {
      break;
    }
    if (std::count(cards.begin(), cards.end(), *card) != 0) {
      return {};
    }
    cards.push_back(*card);
  }
  return cards;
}

Machine read_machine() {
  return {.cards = visible_cards(read_setting(kDevicesSetting)),
          .peer_access = read_setting<PeerAccess>(kPeerAccessSetting),
          .multicast = read_setting<MulticastSupport>(kMulticastSetting),
          .multiprocessors = read_setting(kMultiprocessorsSetting),
          .memory_bytes = read_setting<std::size_t>(kMemorySetting),
          .seed = read_setting<std::uint64_t>(kSeedSetting),
          .patience = read_setting<std::chrono::seconds>(kPatienceSetting),
          .has_early_uploads = read_setting<bool>(kEarlyUploadsSetting),
          .has_time_slices = read_setting<bool>(kTimeSlicesSetting),
          .has_native_atomics = read_setting<bool>(kNativeAtomicsSetting),
          .reorders_rdma_writes = read_setting<bool>(kReorderRdmaWritesSetting),
          .checks_ordering = read_setting<bool>(kCheckOrderingSetting),
          .hardware_queues = read_setting({"CUDA_DEVICE_MAX_CONNECTIONS", 8, 1, kMostHardwareQueues}),
          .loads_lazily = read_text("CUDA_MODULE_LOADING") != "EAGER",
          .launches_block = read_text("CUDA_LAUNCH_BLOCKING") == "1"};
}

// A feature that the table does not list is absent.
int attribute_of(int card, CUdevice_attribute attribute) {
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) {
    return machine().multiprocessors;
  }
  if (attribute == CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED) {
    return machine().has_native_atomics ? 1 : 0;
  }
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) {
    return machine().multicast != MulticastSupport::kNone ? 1 : 0;
  }
  if (attribute == CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING) {
    return machine().reorders_rdma_writes ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE
                                          : CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
  }
  for (const auto& [known, value] : kAttributes) {
    if (known == attribute) {
      return value;
    }
  }
  return attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? card + 1 : 0;
}

}  // namespace

const Machine& machine() {
  return instance<Machine>();
}

int card_of(CUdevice device) {
  require(static_cast<std::size_t>(device) < machine().cards.size(), CUDA_ERROR_INVALID_DEVICE);
  return machine().cards[device];
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuInit(unsigned flags) {
  if (flags != 0) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const std::lock_guard lock(driver().mutex);
  if (!driver().is_initialized) {
    instance<Machine>() = read_machine();
    driver().is_initialized = !machine().cards.empty();
  }
  return driver().is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  return call([&] { give(count, machine().cards.size()); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call([&] {
    card_of(ordinal);
    give(device, ordinal);
  });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return call([&] {
    card_of(device);
    require(name != nullptr && length > 0);
    std::snprintf(name, length, "Weft simulated GPU");
  });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  return call([&] { give(uuid, uuid_of(card_of(device))); });
}

CUresult cuDeviceGetPCIBusId(char* text, int length, CUdevice device) {
  return call([&] {
    require(text != nullptr && length > 0);
    std::snprintf(text, length, "0000:%02X:00.0",
                  attribute_of(card_of(device), CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
  });
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice device) {
  return call([&] {
    card_of(device);
    give(bytes, machine().memory_bytes);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call([&] { give(value, attribute_of(card_of(device), attribute)); });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice source,
                                 CUdevice target) {
  return call([&] {
    require(card_of(source) != card_of(target), CUDA_ERROR_INVALID_DEVICE);
    const bool is_supported =
        attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
        (attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED && machine().has_native_atomics);
    give(value, is_supported && machine().peer_access != PeerAccess::kNone);
  });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return call([&] {
    give(can_access, card_of(device) != card_of(peer) && machine().peer_access != PeerAccess::kNone);
  });
}
