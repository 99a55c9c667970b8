#include "tools/weft/samples.h"

#include "device/inventory.h"
#include "host/base/bytes.h"

namespace weft::tools {

using device::Driver;
using device::MemoryKind;

Result<Samples> Samples::open() {
  WEFT_TRY(device::check_for_gpu());
  Samples samples;
  samples.driver_ = Driver::open();
  const Driver& driver = *samples.driver_;
  CUcontext context = nullptr;
  WEFT_TRY(driver.call(&Driver::device_get, &samples.device_, 0));
  WEFT_TRY(driver.call(&Driver::device_primary_ctx_retain, &context, samples.device_));
  WEFT_TRY(driver.call(&Driver::ctx_push_current, context));
  return samples;
}

Result<std::byte*> Samples::allocate(MemoryKind kind) {
  CUdeviceptr address = 0;
  switch (kind) {
    case MemoryKind::kDevice:
      WEFT_TRY(driver_->call(&Driver::mem_alloc, &address, kSizeBytes));
      break;
    case MemoryKind::kManaged:
      WEFT_TRY(driver_->call(&Driver::mem_alloc_managed, &address, kSizeBytes, CU_MEM_ATTACH_GLOBAL));
      break;
    case MemoryKind::kPool:
      WEFT_TRY(driver_->call(&Driver::mem_alloc_async, &address, kSizeBytes, nullptr));
      WEFT_TRY(driver_->call(&Driver::stream_synchronize, nullptr));
      break;
    case MemoryKind::kVirtual:
      WEFT_TRY(allocate_virtual(address));
      break;
    default:
      return pageable_.emplace_back(kSizeBytes).data();
  }
  return device::as_pointer(address);
}

Status Samples::allocate_virtual(CUdeviceptr& address) const {
  const Driver& driver = *driver_;
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, device_};
  std::size_t granularity = 0;
  WEFT_TRY(driver.call(&Driver::mem_get_allocation_granularity, &granularity, &properties,
                       CU_MEM_ALLOC_GRANULARITY_MINIMUM));

  const std::size_t size_bytes = round_up(kSizeBytes, granularity);
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUmemGenericAllocationHandle handle = 0;
  WEFT_TRY(driver.call(&Driver::mem_address_reserve, &address, size_bytes, 0, 0, 0));
  WEFT_TRY(driver.call(&Driver::mem_create, &handle, size_bytes, &properties, 0));
  WEFT_TRY(driver.call(&Driver::mem_map, address, size_bytes, 0, handle, 0));
  WEFT_TRY(driver.call(&Driver::mem_release, handle));
  return driver.call(&Driver::mem_set_access, address, size_bytes, &access, 1);
}

Status Samples::fill(std::byte* memory, std::byte value) const {
  return copy(memory, std::vector<std::byte>(kSizeBytes, value).data());
}

Result<std::vector<std::byte>> Samples::read(const std::byte* memory) const {
  std::vector<std::byte> contents(kSizeBytes);
  WEFT_TRY(copy(contents.data(), memory));
  return contents;
}

Status Samples::copy(std::byte* to, const std::byte* from) const {
  WEFT_TRY(driver_->call(&Driver::memcpy_async, device::device_address(to), device::device_address(from),
                         kSizeBytes, nullptr));
  return driver_->call(&Driver::stream_synchronize, nullptr);
}

}  // namespace weft::tools
