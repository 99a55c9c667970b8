#pragma once

#include <array>
#include <cstdint>

#include "host/messaging/messenger.h"
#include "host/rma/direct.h"

namespace weft::mpi {

struct Communicator;
struct Window;

// Three arguments of a call, as the program spelt them.
struct LeadKey {
  std::uintptr_t object = 0;  // a communicator or a window
  std::uintptr_t datatype = 0;
  std::int64_t rank = std::int64_t{1} << 32;  // no int

  bool operator==(const LeadKey&) const = default;
};

// What those have been found to mean. A lead holds only what cannot change until the object is freed.
struct MessageLead {
  Route route;
  Communicator* communicator;
  std::uint32_t comm_id;
  std::uint32_t unit_bytes;
};

struct WindowLead {
  rma::Direct direct;
  const Window* window;
  DatatypeHandle datatype;
  std::uint32_t unit_bytes;
  bool is_integer;
};

// The latest leads. Each key has one place, and so displaces any other that has the same.
template <class Lead>
class Leads {
 public:
  [[gnu::always_inline]] const Lead* find(const LeadKey& key) const {
    const Entry& entry = entries_[place_of(key)];
    return entry.key == key ? &entry.lead : nullptr;
  }
  void add(const LeadKey& key, const Lead& lead) { entries_[place_of(key)] = {key, lead}; }
  void clear() {
    for (Entry& entry : entries_) {
      entry.key = {};
    }
  }

 private:
  static constexpr int kPlaceBits = 7;

  struct alignas(2 * kCacheLineBytes) Entry {
    LeadKey key;
    Lead lead{};
  };

  // The ranks of one object and type get places in a row.
  static std::size_t place_of(const LeadKey& key) {
    const std::uint32_t hash = static_cast<std::uint32_t>(key.object + 8 * key.datatype) * 0x9e3779b9;
    return ((hash >> (32 - kPlaceBits)) + static_cast<std::uint32_t>(key.rank)) % (1U << kPlaceBits);
  }

  std::array<Entry, 1U << kPlaceBits> entries_;
};

}  // namespace weft::mpi
