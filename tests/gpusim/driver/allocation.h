#pragma once

#include <map>
#include <memory>

#include "host/base/descriptor.h"
#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

// Which allocation of which process an IPC handle names.
struct Export {
  int process = 0;
  int descriptor = -1;
  std::int64_t card = 0;
  std::uint64_t inode = 0;  // tells the file from a later one under the same descriptor
  std::uint64_t base = 0;
  std::uint64_t size_bytes = 0;
};

// Memory that the driver knows. Queued work shares ownership, so the bytes outlive a premature free.
struct Allocation {
  enum Kind : std::uint8_t {
    kDevice,
    kPool,      // stream-ordered: it reports no context and cannot be exported
    kVariable,  // of a module
    kImported,
    kMapped,  // a piece of a reservation: it has no context either
    kManaged,
    kPinned,
    kRegistered,
  };

  Allocation(Kind new_kind, Context& owner) : kind(new_kind), context(&owner) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation();

  bool is_on_host() const { return kind == kPinned || kind == kRegistered; }
  bool is_hidden_from_cpu() const { return !is_on_host() && kind != kManaged; }
  bool owns_address() const { return is_hidden_from_cpu() && kind != kMapped; }
  bool has_context() const { return kind != kPool && kind != kMapped; }
  std::byte* bytes_at(std::uint64_t address) const { return window.data + (address - window.base); }
  // The card that holds the bytes, unless they are on the host.
  int card() const;
  // Why kernels of `user` may not touch it; empty if they may.
  std::string refusal_for(const Context& user) const;

  Kind kind;
  Context* context;
  Window window;
  std::uint64_t id = 0;
  bool synchronous_memops = false;
  Descriptor file;                            // kDevice
  Export source;                              // kImported
  int opens = 0;                              // kImported
  Window reservation;                         // kMapped
  std::bitset<kMostDevices> granted_devices;  // kMapped
};

using AllocationPointer = std::shared_ptr<Allocation>;

class Allocations {
 public:
  using Table = std::map<std::uint64_t, AllocationPointer>;

  AllocationPointer allocate(Allocation::Kind kind, Context& context, std::size_t size_bytes);
  AllocationPointer map_file(Context& context, int descriptor, std::size_t size_bytes, bool loses_writes);
  void register_host(Context& context, void* start, std::size_t size_bytes);
  AllocationPointer add(AllocationPointer allocation);

  // Each gives null if there is none. find_below gives the last allocation that starts at or below the
  // address.
  AllocationPointer find(std::uint64_t address) const;
  AllocationPointer find_below(std::uint64_t address) const;
  AllocationPointer find_overlap(std::uint64_t start, std::size_t size_bytes) const;
  const Table& all() const { return table_; }
  std::size_t free_bytes(const Context& context) const;

  void remove(const Allocation& allocation);
  void remove_all(const Context& context);

 private:
  Table table_;
  std::uint64_t last_id_ = 0;
};

Allocations& allocations();

Descriptor create_memory_file(std::size_t size_bytes);

}  // namespace weft::gpusim
