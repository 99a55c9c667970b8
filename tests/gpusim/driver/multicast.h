#pragma once

#include <map>
#include <memory>
#include <vector>

#include "host/base/descriptor.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

struct PhysicalMemory;

// One device's bytes behind a range of a multicast object.
struct Replica {
  std::uint64_t offset = 0;  // in the object
  std::size_t size_bytes = 0;
  std::shared_ptr<std::byte> bytes;  // keeps them mapped
};

// One process's hold on a multicast object. What all holders share lies in a memory file, whose descriptor is
// the exported handle. Each function fails the call where CUDA's would.
class Multicast {
 public:
  static std::shared_ptr<Multicast> create(const CUmulticastObjectProp& properties);
  // Null if the descriptor is that of something else.
  static std::shared_ptr<Multicast> import(int descriptor);
  Multicast(const Multicast&) = delete;
  Multicast& operator=(const Multicast&) = delete;
  ~Multicast();

  const Descriptor& file() const { return file_; }
  const CUmulticastObjectProp& properties() const;
  bool has_card(int card) const;

  void add_card(int card);
  void wait_for_all_cards() const;
  void bind(std::size_t offset, const std::shared_ptr<PhysicalMemory>& memory, std::size_t memory_offset,
            std::size_t size_bytes);
  void unbind(int card, std::size_t offset, std::size_t size_bytes);

  // One for each card, in a circle that starts at `user`. Empty if a card has no memory bound there.
  std::vector<Replica> replicas_at(std::uint64_t offset, int user);

 private:
  struct Binding;
  struct Shared;

  explicit Multicast(Descriptor file);
  Binding* find_binding(int card, std::uint64_t offset, std::size_t size_bytes) const;
  std::shared_ptr<std::byte> map_bound(const Binding& binding, int user);

  Descriptor file_;
  Shared* shared_;
  std::map<Binding*, std::shared_ptr<PhysicalMemory>> bound_;  // through this hold
  std::map<std::pair<std::uint64_t, bool>, std::shared_ptr<std::byte>>
      mapped_;  // by inode and loss of writes
};

}  // namespace weft::gpusim
