#include "tests/device/test_buffer.h"

#include <algorithm>
#include <cstdlib>

#include "host/base/bytes.h"

namespace weft::test {
namespace {

constexpr std::size_t kGuardBytes = 32;
constexpr std::size_t kChunkBytes = 2 * kMiB;  // of virtual memory
constexpr std::byte kGuard{0xa5};

}  // namespace

std::vector<Memory> gpu_memories() {
  const char* managed = std::getenv("GPU_TEST_MANAGED");
  if (managed != nullptr && std::string_view(managed) == "1") {
    return {Memory::kDevice, Memory::kManaged, Memory::kPool, Memory::kVirtual};
  }
  return {Memory::kDevice, Memory::kPool, Memory::kVirtual};
}

TestBuffer::TestBuffer(Memory memory, std::size_t size_bytes, std::size_t misalignment)
    : memory_(memory),
      size_bytes_(size_bytes),
      offset_(kGuardBytes + misalignment),
      allocation_bytes_(offset_ + size_bytes + kGuardBytes),
      allocation_(static_cast<std::byte*>(allocate())) {
  const Data guards(allocation_bytes_, kGuard);
  check(cudaMemcpy(allocation_, guards.data(), allocation_bytes_, cudaMemcpyDefault), "cudaMemcpy");
}

void* TestBuffer::allocate() {
  void* address = nullptr;
  switch (memory_) {
    case Memory::kDevice:
      check(cudaMalloc(&address, allocation_bytes_), "cudaMalloc");
      break;
    case Memory::kManaged:
      check(cudaMallocManaged(&address, allocation_bytes_, cudaMemAttachGlobal), "cudaMallocManaged");
      break;
    case Memory::kPool:
      check(cudaMallocAsync(&address, allocation_bytes_, nullptr), "cudaMallocAsync");
      check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
      break;
    case Memory::kVirtual:
      return allocate_virtual();
    case Memory::kPinned:
      check(cudaMallocHost(&address, allocation_bytes_), "cudaMallocHost");
      break;
    case Memory::kPageable:
      return std::malloc(allocation_bytes_);
  }
  return address;
}

// With no handle type, so that it cannot be exported.
void* TestBuffer::allocate_virtual() {
  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
  check(cudaGetDevice(&properties.location.id), "cudaGetDevice");
  mapped_bytes_ = round_up(allocation_bytes_, kChunkBytes);
  const auto reserve = driver_function<decltype(cuMemAddressReserve)>("cuMemAddressReserve");
  const auto create = driver_function<decltype(cuMemCreate)>("cuMemCreate");
  const auto map = driver_function<decltype(cuMemMap)>("cuMemMap");
  const auto release = driver_function<decltype(cuMemRelease)>("cuMemRelease");
  const auto set_access = driver_function<decltype(cuMemSetAccess)>("cuMemSetAccess");

  CUdeviceptr address = 0;
  check(reserve(&address, mapped_bytes_, 0, 0, 0), "cuMemAddressReserve");
  for (std::size_t offset = 0; offset < mapped_bytes_; offset += kChunkBytes) {
    CUmemGenericAllocationHandle handle = 0;
    check(create(&handle, kChunkBytes, &properties, 0), "cuMemCreate");
    check(map(address + offset, kChunkBytes, 0, handle, 0), "cuMemMap");
    check(release(handle), "cuMemRelease");
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(set_access(address, mapped_bytes_, &access, 1), "cuMemSetAccess");
  return reinterpret_cast<void*>(address);
}

TestBuffer::~TestBuffer() {
  const auto address = reinterpret_cast<CUdeviceptr>(allocation_);
  switch (memory_) {
    case Memory::kVirtual:
      cudaDeviceSynchronize();
      for (std::size_t offset = 0; offset < mapped_bytes_; offset += kChunkBytes) {
        driver_function<decltype(cuMemUnmap)>("cuMemUnmap")(address + offset, kChunkBytes);
      }
      driver_function<decltype(cuMemAddressFree)>("cuMemAddressFree")(address, mapped_bytes_);
      break;
    case Memory::kPinned:
      cudaFreeHost(allocation_);
      break;
    case Memory::kPageable:
      std::free(allocation_);
      break;
    case Memory::kPool:
      cudaStreamSynchronize(nullptr);  // this free does not wait for a copy that is under way
      [[fallthrough]];
    default:
      cudaFree(allocation_);
  }
}

void TestBuffer::write(const Data& contents) const {
  if (size_bytes_ != 0) {
    check(cudaMemcpy(data(), contents.data(), size_bytes_, cudaMemcpyDefault), "cudaMemcpy");
  }
}

Data TestBuffer::read() const {
  Data all(allocation_bytes_);
  check(cudaMemcpy(all.data(), allocation_, allocation_bytes_, cudaMemcpyDefault), "cudaMemcpy");
  const std::byte* const start = all.data();
  const std::byte* const begin = start + offset_;
  const std::byte* const end = begin + size_bytes_;
  const auto is_guard = [](std::byte value) { return value == kGuard; };
  expect(std::all_of(start, begin, is_guard) && std::all_of(end, end + kGuardBytes, is_guard),
         "memory beside a buffer of ", size_bytes_, " bytes was overwritten");
  return {begin, end};
}

}  // namespace weft::test
