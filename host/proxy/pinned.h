#pragma once

#include <atomic>
#include <bit>

#include "host/proxy/gpu.h"

// The words that the proxy shares with kernels. weft/device/abi.h names the partner of each access.
namespace weft::proxy {

static_assert(std::endian::native == std::endian::little, "a short value is the front of its word");

inline abi::u64 load_acquire(abi::u64& word) {
  return std::atomic_ref(word).load(std::memory_order_acquire);
}

inline void store_release(abi::u64& word, abi::u64 value) {
  std::atomic_ref(word).store(value, std::memory_order_release);
}

inline void store_relaxed(abi::u64& word, abi::u64 value) {
  std::atomic_ref(word).store(value, std::memory_order_relaxed);
}

}  // namespace weft::proxy
