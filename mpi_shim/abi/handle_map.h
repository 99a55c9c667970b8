#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>

#include "mpi_shim/names.h"

namespace weft::mpi::abi {

// An ABI's handle, which is a pointer or an int, as a number.
template <class Native>
std::uintptr_t bits_of(Native handle) {
  if constexpr (std::is_pointer_v<Native>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

// Translates the handles of one kind. All ABIs spell a dynamic handle as the rules do. The predefined ones
// are hashed when the library is loaded, since only then are the addresses of exported objects known. No
// handle is ever dereferenced, so a wild one does no harm.
template <Kind kKind>
class HandleMap {
 public:
  struct Entry {
    Handle<kKind> handle;
    std::uintptr_t bits = 0;
    int number = 0;  // what MPI_Comm_toint and MPI_Comm_c2f give
  };

  static const HandleMap kInstance;

  HandleMap(std::initializer_list<Entry> entries) {
    by_bits_.fill(kEmpty);
    by_number_.fill(kEmpty);
    for (const Entry& entry : entries) {
      by_id_[entry.handle.id] = entry;
      insert(by_bits_, entry.bits, entry.handle);
      insert(by_number_, bits_of(entry.number), entry.handle);
    }
  }

  Handle<kKind> from_bits(std::uintptr_t bits) const { return find(by_bits_, bits, &Entry::bits); }

  std::uintptr_t to_bits(Handle<kKind> handle) const {
    return handle.id < kCount ? by_id_[handle.id].bits : handle.spelling();
  }

  Handle<kKind> from_number(int number) const { return find(by_number_, bits_of(number), &Entry::number); }

  int to_number(Handle<kKind> handle) const {
    if (handle.id < kCount) {
      return by_id_[handle.id].number;
    }
    return is_dynamic(handle.id) ? static_cast<int>(handle.id) : kWildNumber;
  }

 private:
  static constexpr std::size_t kCount = std::size(Predefined<kKind>::kNames);
  static constexpr std::size_t kBuckets = std::bit_ceil(8 * kCount);
  static constexpr std::uint8_t kEmpty = 0xff;
  static constexpr int kWildNumber = -1;
  static_assert(kCount < kEmpty);

  using Buckets = std::array<std::uint8_t, kBuckets>;

  // Fibonacci hashing.
  static std::size_t home_of(std::uint64_t bits) {
    return (bits * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(kBuckets));
  }

  static void insert(Buckets& buckets, std::uintptr_t bits, Handle<kKind> handle) {
    std::size_t bucket = home_of(bits);
    while (buckets[bucket] != kEmpty) {
      bucket = (bucket + 1) % kBuckets;
    }
    buckets[bucket] = static_cast<std::uint8_t>(handle.id);
  }

  template <class Key>
  Handle<kKind> find(const Buckets& buckets, std::uintptr_t bits, Key Entry::*key) const {
    if (is_dynamic(bits)) {
      return {bits};
    }
    for (std::size_t bucket = home_of(bits); buckets[bucket] != kEmpty; bucket = (bucket + 1) % kBuckets) {
      if (static_cast<std::make_unsigned_t<Key>>(by_id_[buckets[bucket]].*key) == bits) [[likely]] {
        return {buckets[bucket]};
      }
    }
    return Handle<kKind>::wild(bits);
  }

  std::array<Entry, kCount> by_id_{};  // a handle that the ABI lacks leaves a null entry
  Buckets by_bits_{};
  Buckets by_number_{};
};

}  // namespace weft::mpi::abi
