#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>
#include <vector>

#include "tests/device/expect.h"
#include "tests/device/reference.h"

namespace weft::test {

// The programs do not link the driver, so that they start on a machine without one.
template <class Signature>
Signature* driver_function(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  expect(function != nullptr, "the CUDA driver has no ", name);
  return reinterpret_cast<Signature*>(function);
}

enum class Memory { kDevice, kManaged, kPool, kVirtual, kPinned, kPageable };

// Managed memory is among them only if GPU_TEST_MANAGED is 1: the owners of some machines ask not to use it.
std::vector<Memory> gpu_memories();

// A buffer inside an allocation of the current device, with guard bytes on both sides.
class TestBuffer {
 public:
  // The buffer starts `misalignment` bytes past a multiple of 16.
  TestBuffer(Memory memory, std::size_t size_bytes, std::size_t misalignment = 0);
  TestBuffer(const TestBuffer&) = delete;
  TestBuffer& operator=(const TestBuffer&) = delete;
  ~TestBuffer();

  std::byte* data() const { return allocation_ + offset_; }
  // One cudaMemcpy and no synchronisation, as in most MPI programs.
  void write(const Data& contents) const;
  // Also checks the guards.
  Data read() const;

 private:
  void* allocate();
  void* allocate_virtual();

  Memory memory_;
  std::size_t size_bytes_;
  std::size_t offset_;
  std::size_t allocation_bytes_;
  std::size_t mapped_bytes_ = 0;
  std::byte* allocation_;
};

}  // namespace weft::test
