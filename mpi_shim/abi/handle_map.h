#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>

#include "host/base/hash.h"
#include "mpi_shim/names.h"

namespace weft::mpi::abi {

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

  HandleMap(std::initializer_list<Entry> entries)
      : by_bits_(entries, [](const Entry& entry) { return entry.bits; }),
        by_number_(entries, [](const Entry& entry) { return bits_of(entry.number); }) {
    for (const Entry& entry : entries) {
      by_id_[entry.handle.id] = entry;
    }
  }

  [[gnu::always_inline]] Handle<kKind> from_bits(std::uintptr_t bits) const { return by_bits_.find(bits); }

  std::uintptr_t to_bits(Handle<kKind> handle) const {
    return handle.id < kCount ? by_id_[handle.id].bits : handle.spelling();
  }

  Handle<kKind> from_number(int number) const { return by_number_.find(bits_of(number)); }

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

  // A multiplicative hash table, with a factor for which no two keys meet.
  class Index {
   public:
    template <class KeyOf>
    Index(std::initializer_list<Entry> entries, KeyOf key_of) {
      while (!std::ranges::all_of(entries,
                                  [&](const Entry& entry) { return try_add(key_of(entry), entry.handle); })) {
        for (const Entry& entry : entries) {
          buckets_[home_of(key_of(entry))] = {};
        }
        factor_ = scramble(factor_) | 1;
      }
    }

    [[gnu::always_inline]] Handle<kKind> find(std::uintptr_t bits) const {
      if (kIsMostlyDynamic && is_dynamic(bits)) [[likely]] {
        return {bits};
      }
      if (const Bucket& home = buckets_[home_of(bits)]; home.bits == bits) [[likely]] {
        return home.handle;
      }
      return is_dynamic(bits) ? Handle<kKind>{bits} : Handle<kKind>::wild(bits);
    }

   private:
    static constexpr bool kIsMostlyDynamic = kCount == 1;
    static constexpr std::uintptr_t kEmptyBits = ~std::uintptr_t{0};

    // An empty one holds the right answer for its bits too.
    struct Bucket {
      std::uintptr_t bits = kEmptyBits;
      Handle<kKind> handle = Handle<kKind>::wild(kEmptyBits);
    };

    std::size_t home_of(std::uint64_t bits) const {
      return bits * factor_ >> (64 - std::countr_zero(kBuckets));
    }

    // Of two names for one handle, the first counts.
    bool try_add(std::uintptr_t bits, Handle<kKind> handle) {
      Bucket& home = buckets_[home_of(bits)];
      if (home.bits == kEmptyBits) {
        home = {bits, handle};
      }
      return home.bits == bits;
    }

    std::uint64_t factor_ = 0x9e3779b97f4a7c15;
    std::array<Bucket, kBuckets> buckets_{};
  };

  Index by_bits_;
  Index by_number_;
  std::array<Entry, kCount> by_id_{};  // a handle that the ABI lacks leaves a null entry
};

}  // namespace weft::mpi::abi
