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
    for (const Entry& entry : entries) {
      by_id_[entry.handle.id] = entry;
      insert(by_bits_, entry.bits, entry.handle);
      insert(by_number_, bits_of(entry.number), entry.handle);
    }
  }

  [[gnu::always_inline]] Handle<kKind> from_bits(std::uintptr_t bits) const { return find(by_bits_, bits); }

  std::uintptr_t to_bits(Handle<kKind> handle) const {
    return handle.id < kCount ? by_id_[handle.id].bits : handle.spelling();
  }

  Handle<kKind> from_number(int number) const { return find(by_number_, bits_of(number)); }

  int to_number(Handle<kKind> handle) const {
    if (handle.id < kCount) {
      return by_id_[handle.id].number;
    }
    return is_dynamic(handle.id) ? static_cast<int>(handle.id) : kWildNumber;
  }

 private:
  static constexpr std::size_t kCount = std::size(Predefined<kKind>::kNames);
  static constexpr std::size_t kBuckets = std::bit_ceil(8 * kCount);
  static constexpr int kWildNumber = -1;

  // An empty one holds the right answer for its bits too.
  struct Bucket {
    bool is_empty() const { return bits == kEmptyBits; }

    static constexpr std::uintptr_t kEmptyBits = ~std::uintptr_t{0};
    std::uintptr_t bits = kEmptyBits;
    Handle<kKind> handle = Handle<kKind>::wild(kEmptyBits);
  };
  using Buckets = std::array<Bucket, kBuckets>;

  // Fibonacci hashing.
  static std::size_t home_of(std::uint64_t bits) {
    return (bits * 0x9e3779b97f4a7c15) >> (64 - std::countr_zero(kBuckets));
  }

  // The bucket with these bits, or the empty one where they would go.
  static std::size_t probe(const Buckets& buckets, std::uintptr_t bits) {
    std::size_t place = home_of(bits);
    while (!buckets[place].is_empty() && buckets[place].bits != bits) {
      place = (place + 1) % kBuckets;
    }
    return place;
  }

  // Of two names for one handle, the first counts.
  static void insert(Buckets& buckets, std::uintptr_t bits, Handle<kKind> handle) {
    if (Bucket& bucket = buckets[probe(buckets, bits)]; bucket.is_empty()) {
      bucket = {bits, handle};
    }
  }

  [[gnu::always_inline]] static Handle<kKind> find(const Buckets& buckets, std::uintptr_t bits) {
    // Most calls name several predefined handles, so that path has no jump.
    if (is_dynamic(bits)) [[unlikely]] {
      return {bits};
    }
    if (const Bucket& home = buckets[home_of(bits)]; home.bits == bits) [[likely]] {
      return home.handle;
    }
    return find_displaced(buckets, bits);
  }

  [[gnu::noinline]] static Handle<kKind> find_displaced(const Buckets& buckets, std::uintptr_t bits) {
    const Bucket& bucket = buckets[probe(buckets, bits)];
    return bucket.is_empty() ? Handle<kKind>::wild(bits) : bucket.handle;
  }

  std::array<Entry, kCount> by_id_{};  // a handle that the ABI lacks leaves a null entry
  Buckets by_bits_{};
  Buckets by_number_{};
};

}  // namespace weft::mpi::abi
