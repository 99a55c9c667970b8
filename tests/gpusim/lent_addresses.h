#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstddef>
#include <stdexcept>

namespace weft::gpusim {

// Host memory at the address of a freed device allocation, as a real driver may let mmap() return it. Once it
// has gone, the simulator gives the address to device memory again. It needs the simulator.
//
// The mapping is done here, by the C library, so that a library that watches mmap() sees it.
class LentAddresses {
 public:
  LentAddresses(void* freed, std::size_t size_bytes) : start_(freed), size_bytes_(size_bytes) {
    auto* lend = reinterpret_cast<bool (*)(void*, std::size_t)>(dlsym(RTLD_DEFAULT, "gpusim_lend_addresses"));
    if (lend == nullptr || !lend(start_, size_bytes_) || !remap(PROT_READ | PROT_WRITE)) {
      throw std::runtime_error("no simulator has lent these addresses to the host");
    }
  }
  LentAddresses(const LentAddresses&) = delete;
  LentAddresses& operator=(const LentAddresses&) = delete;
  ~LentAddresses() {
    remap(PROT_NONE);
    reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "gpusim_end_loan"))();
  }

 private:
  bool remap(int access) const {
    constexpr int kFlags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return mmap(start_, size_bytes_, access, kFlags, -1, 0) == start_;
  }

  void* start_;
  std::size_t size_bytes_;
};

}  // namespace weft::gpusim
