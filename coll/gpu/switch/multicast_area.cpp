#include "coll/gpu/switch/multicast_area.h"

#include <algorithm>
#include <cstdint>

#include "host/base/bytes.h"

namespace weft::coll::gpu {
namespace {

using device::Driver;

constexpr CUmemAllocationHandleType kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

}  // namespace

// The memory is never exported, but an object that is shared takes no other kind.
MulticastArea::MulticastArea(const Driver& driver, CUdevice device, int ranks, std::size_t size_bytes)
    : driver_(driver),
      device_(device),
      memory_properties_{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                         .requestedHandleTypes = kDescriptor,
                         .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}},
      object_properties_{
          .numDevices = static_cast<unsigned int>(ranks), .size = size_bytes, .handleTypes = kDescriptor} {}

MulticastArea::~MulticastArea() {
  if (is_bound_) {
    driver_.multicast_unbind(*all_.handle, device_, 0, own_.size_bytes);
  }
  release(all_);
  release(own_);
}

Status MulticastArea::allocate() {
  WEFT_TRY(require_multicast());
  WEFT_TRY(choose_sizes());
  CUmemGenericAllocationHandle memory = 0;
  WEFT_TRY(driver_.call(&Driver::mem_create, &memory, own_.size_bytes, &memory_properties_, 0ULL));
  own_.handle = memory;
  return map(own_);
}

// A driver before CUDA 12.1 does not know the attribute.
Status MulticastArea::require_multicast() const {
  int is_supported = 0;
  driver_.device_get_attribute(&is_supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, device_);
  return is_supported != 0 ? Status() : error(Code::kUnsupported, "its GPU has no multicast");
}

// The object takes the recommended granularity, which may be very coarse, and the memory only what it must.
Status MulticastArea::choose_sizes() {
  std::size_t page_bytes = 0;
  std::size_t binding_bytes = 0;
  WEFT_TRY(driver_.call(&Driver::mem_get_allocation_granularity, &page_bytes, &memory_properties_,
                        CU_MEM_ALLOC_GRANULARITY_RECOMMENDED));
  WEFT_TRY(driver_.call(&Driver::multicast_get_granularity, &binding_bytes, &object_properties_,
                        CU_MULTICAST_GRANULARITY_MINIMUM));
  WEFT_TRY(driver_.call(&Driver::multicast_get_granularity, &all_.alignment, &object_properties_,
                        CU_MULTICAST_GRANULARITY_RECOMMENDED));
  own_.alignment = std::max(page_bytes, binding_bytes);
  own_.size_bytes = round_up(object_properties_.size, own_.alignment);
  all_.size_bytes = round_up(own_.size_bytes, all_.alignment);
  object_properties_.size = all_.size_bytes;
  return {};
}

Result<Descriptor> MulticastArea::create_object() {
  CUmemGenericAllocationHandle object = 0;
  WEFT_TRY(driver_.call(&Driver::multicast_create, &object, &object_properties_));
  all_.handle = object;
  int number = -1;
  WEFT_TRY(driver_.call(&Driver::mem_export_to_shareable_handle, &number, object, kDescriptor, 0ULL));
  return Descriptor(number);
}

Status MulticastArea::import_object(const Descriptor& file) {
  CUmemGenericAllocationHandle object = 0;
  void* const number = reinterpret_cast<void*>(static_cast<std::intptr_t>(file.get()));
  WEFT_TRY(driver_.call(&Driver::mem_import_from_shareable_handle, &object, number, kDescriptor));
  all_.handle = object;
  return {};
}

Status MulticastArea::join() {
  return driver_.call(&Driver::multicast_add_device, *all_.handle, device_);
}

Status MulticastArea::bind() {
  constexpr std::size_t kStart = 0;
  WEFT_TRY(driver_.call(&Driver::multicast_bind_mem, *all_.handle, kStart, *own_.handle, kStart,
                        own_.size_bytes, 0ULL));
  is_bound_ = true;
  return map(all_);
}

void MulticastArea::abandon() {
  own_ = {};
  all_ = {};
  is_bound_ = false;
}

Status MulticastArea::map(Mapping& mapping) const {
  CUdeviceptr start = 0;
  WEFT_TRY(driver_.call(&Driver::mem_address_reserve, &start, mapping.size_bytes, mapping.alignment,
                        CUdeviceptr{0}, 0ULL));
  mapping.start = start;
  WEFT_TRY(driver_.call(&Driver::mem_map, start, mapping.size_bytes, std::size_t{0}, *mapping.handle, 0ULL));
  mapping.is_mapped = true;
  const CUmemAccessDesc access{memory_properties_.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return driver_.call(&Driver::mem_set_access, start, mapping.size_bytes, &access, std::size_t{1});
}

void MulticastArea::release(const Mapping& mapping) const {
  if (mapping.is_mapped) {
    driver_.mem_unmap(mapping.start, mapping.size_bytes);
  }
  if (mapping.start != 0) {
    driver_.mem_address_free(mapping.start, mapping.size_bytes);
  }
  if (mapping.handle) {
    driver_.mem_release(*mapping.handle);
  }
}

}  // namespace weft::coll::gpu
