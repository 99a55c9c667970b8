#include "device/inventory.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>

#include "device/driver.h"

namespace weft::device {
namespace {

Status no_gpu() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return error(Code::kUnsupported, "CUDA finds no GPU",
               visible != nullptr ? concat(" with CUDA_VISIBLE_DEVICES=", quote(visible)) : "");
}

Result<int> count_gpus(const Driver* driver) {
  if (driver == nullptr) {
    return error(Code::kUnsupported, "there is no CUDA driver (libcuda.so.1)");
  }
  const CUresult started = driver->init(0);
  if (started == CUDA_ERROR_NO_DEVICE) {
    return no_gpu();
  }
  WEFT_TRY(driver->check(started, driver->init.name()));
  int count = 0;
  WEFT_TRY(driver->call(&Driver::device_get_count, &count));
  if (count == 0) {
    return no_gpu();
  }
  return count;
}

std::string uuid_text(const CUuuid& uuid) {
  std::string text = to_hexadecimal({uuid.bytes, sizeof uuid.bytes});
  for (const std::size_t place : {8, 13, 18, 23}) {
    text.insert(place, 1, '-');
  }
  return text;
}

Status read_names(const Driver& driver, CUdevice device, Gpu& gpu) {
  constexpr int kCapacity = 256;
  std::array<char, kCapacity> text{};
  WEFT_TRY(driver.call(&Driver::device_get_name, text.data(), kCapacity, device));
  gpu.name = text.data();
  WEFT_TRY(driver.call(&Driver::device_get_pci_bus_id, text.data(), kCapacity, device));
  gpu.bus_id = text.data();
  std::transform(gpu.bus_id.begin(), gpu.bus_id.end(), gpu.bus_id.begin(),
                 [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  CUuuid uuid{};
  WEFT_TRY(driver.call(&Driver::device_get_uuid, &uuid, device));
  const bool is_partition = gpu.name.find(" MIG ") != std::string::npos;
  gpu.uuid = concat(is_partition ? "MIG-" : "GPU-", uuid_text(uuid));
  return {};
}

Result<Gpu> describe(const Driver& driver, CUdevice device, const std::vector<CUdevice>& all) {
  Gpu gpu;
  WEFT_TRY(read_names(driver, device, gpu));
  WEFT_TRY(driver.call(&Driver::device_total_mem, &gpu.memory_bytes, device));
  for (int other = 0; other < std::ssize(all); ++other) {
    int reaches = 0;
    if (all[other] != device) {
      WEFT_TRY(driver.call(&Driver::device_can_access_peer, &reaches, device, all[other]));
    }
    if (reaches != 0) {
      gpu.peers.push_back(other);
    }
  }
  return gpu;
}

}  // namespace

Result<std::vector<Gpu>> list_gpus() {
  const std::unique_ptr<Driver> driver = Driver::open();
  Result<int> count = count_gpus(driver.get());
  WEFT_TRY(count.status());
  std::vector<CUdevice> devices(*count);
  for (int ordinal = 0; ordinal < *count; ++ordinal) {
    WEFT_TRY(driver->call(&Driver::device_get, &devices[ordinal], ordinal));
  }
  std::vector<Gpu> gpus;
  for (const CUdevice device : devices) {
    Result<Gpu> gpu = describe(*driver, device, devices);
    WEFT_TRY(gpu.status());
    gpus.push_back(std::move(*gpu));
  }
  return gpus;
}

Status check_for_gpu() {
  return count_gpus(Driver::open().get()).status();
}

}  // namespace weft::device
