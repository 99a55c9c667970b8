// The part of libnvidia-ml.so.1 without which UCX has no CUDA transports. The toolkit need not have its
// header.

#include <cstdio>
#include <cstdlib>
#include <span>

#include "host/base/text.h"
#include "tests/gpusim/common/settings.h"

namespace weft::gpusim {
namespace {

enum Return : int { kSuccess = 0, kInvalidArgument = 2, kNotSupported = 3 };

constexpr unsigned kNvLinkCountField = 91;
constexpr unsigned kUnsignedIntType = 1;

struct FieldValue {
  unsigned field;
  unsigned scope;
  std::int64_t timestamp;
  std::int64_t latency_microseconds;
  unsigned type;
  Return result;
  std::uint64_t value;
};

struct PciInfo {
  char short_bus_id[16];
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned device_id;
  unsigned subsystem_id;
  char bus_id[32];
};

// The card's number plus one, which is also its bus.
using Handle = std::uintptr_t;

// The command has checked it.
std::int64_t value_of(const Setting& setting) {
  const char* text = std::getenv(setting.variable);
  return text == nullptr ? setting.fallback : parse_integer(text).value_or(setting.fallback);
}

// NVML ignores CUDA_VISIBLE_DEVICES.
unsigned card_count() {
  return static_cast<unsigned>(value_of(kDevicesSetting));
}

bool is_card(Handle handle) {
  return handle >= 1 && handle <= card_count();
}

// One to each other card.
unsigned link_count() {
  return static_cast<PeerAccess>(value_of(kPeerAccessSetting)) == PeerAccess::kNone ? 0 : card_count() - 1;
}

Return describe_bus(Handle card, PciInfo* info) {
  if (!is_card(card) || info == nullptr) {
    return kInvalidArgument;
  }
  const auto bus = static_cast<std::uint8_t>(card);
  *info = {.bus = bus};
  std::snprintf(info->short_bus_id, sizeof info->short_bus_id, "0000:%02X:00.0", bus);
  std::snprintf(info->bus_id, sizeof info->bus_id, "00000000:%02X:00.0", bus);
  return kSuccess;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

extern "C" {

int nvmlInit_v2() {
  return kSuccess;
}

int nvmlShutdown() {
  return kSuccess;
}

const char* nvmlErrorString(int result) {
  if (result == kSuccess) {
    return "success";
  }
  return result == kNotSupported ? "not supported" : "invalid argument";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (count == nullptr) {
    return kInvalidArgument;
  }
  *count = card_count();
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* card) {
  if (index >= card_count() || card == nullptr) {
    return kInvalidArgument;
  }
  *card = index + 1;
  return kSuccess;
}

int nvmlDeviceGetPciInfo_v3(Handle card, void* info) {
  return describe_bus(card, static_cast<PciInfo*>(info));
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle card, unsigned link, void* info) {
  if (!is_card(card) || link >= link_count()) {
    return kInvalidArgument;
  }
  return describe_bus((card + link) % card_count() + 1, static_cast<PciInfo*>(info));
}

int nvmlDeviceGetFieldValues(Handle card, int count, void* values) {
  if (!is_card(card) || count < 0 || values == nullptr) {
    return kInvalidArgument;
  }
  for (FieldValue& asked : std::span(static_cast<FieldValue*>(values), count)) {
    asked.result = asked.field == kNvLinkCountField ? kSuccess : kNotSupported;
    asked.type = kUnsignedIntType;
    asked.value = link_count();
  }
  return kSuccess;
}

// No NVLink leaves the machine.
int nvmlDeviceGetGpuFabricInfoV(Handle card, void* /*info*/) {
  return is_card(card) ? kNotSupported : kInvalidArgument;
}

}  // extern "C"
