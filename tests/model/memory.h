// One execution's memory under the relaxed, release and acquire rules of C++, in the operational form of Kang
// et al. (2017), without promises: a load never reads a store that depends on that load.
//
// An atomic keeps all its stores, in modification order. A thread has a view: for each atomic the oldest
// store that it may still read, and a vector clock. A release attaches the view to its store, and an acquire
// that reads the store takes it over. Two plain accesses race unless the clocks order them.

#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "host/base/bytes.h"

namespace weft::model {

constexpr int kMaxThreads = 4;
constexpr int kMaxAtomics = 12;

// A store's place in the list of all stores. 0 is every atomic's initial zero.
using StoreId = std::uint16_t;

struct View {
  std::array<std::uint16_t, kMaxThreads> clock{};
  std::array<StoreId, kMaxAtomics> oldest{};  // by atomic
};

class Memory {
 public:
  // `bytes` holds all that the threads share. What is in it now happens before everything.
  explicit Memory(Bytes bytes);

  // How many stores a load could read, and how many places in the order a store could take.
  int option_count(int thread, const void* atomic);
  // In both, option 0 is the newest.
  std::uint64_t load(int thread, const void* atomic, int option, bool acquires);
  void store(int thread, const void* atomic, int option, std::uint64_t value, bool releases);

  View release(int thread);
  void acquire(int thread, const View& view);

  // Takes all bytes that have changed since the last call as written by `thread`.
  void find_writes(int thread);
  void note_read(int thread, Bytes bytes);
  // Describes the first data race, if there was one.
  const std::string& race() const { return race_; }

  // Makes something that a thread has learnt a part of the fingerprint.
  void remember(int thread, std::uint64_t fact);
  // Equal for interleavings in which each thread saw the same, and the stores have the same order.
  std::uint64_t fingerprint() const;

 private:
  struct Store {
    std::uint64_t value = 0;
    std::uint64_t name = 0;  // the same in every interleaving
    View released;
  };

  struct Location {
    const void* address = nullptr;
    std::vector<StoreId> order = {0};
  };

  struct Access {
    std::size_t begin = 0;
    std::size_t end = 0;
    int thread = 0;
    std::uint16_t time = 0;
    bool is_write = false;
  };

  int index_of(const void* atomic);
  int place_of(int location, StoreId store) const;
  void add_access(int thread, std::size_t begin, std::size_t end, bool is_write);

  Bytes bytes_;
  std::vector<std::byte> last_seen_;
  std::vector<Store> stores_ = {Store()};
  std::vector<Location> locations_;
  std::array<View, kMaxThreads> views_;
  std::array<std::uint64_t, kMaxThreads> histories_{};
  std::vector<Access> accesses_;
  std::string race_;
};

}  // namespace weft::model
