#pragma once

#include <map>
#include <memory>

#include "host/base/descriptor.h"
#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/driver/ledger.h"
#include "tests/gpusim/driver/shared_file.h"
#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

// Which allocation of which process an IPC handle names.
struct Export {
  FileName file;
  ChargeName charge;
  std::int64_t card = 0;
  std::uint64_t base = 0;
  std::uint64_t size_bytes = 0;
};

using DeviceSet = std::bitset<kMostDevices>;

struct Pool {
  Context* context = nullptr;
  std::size_t most_bytes = 0;  // 0 for no limit
  std::uint64_t release_threshold_bytes = 0;
  DeviceSet granted_devices;
};

class Multicast;

// What cuMemCreate or cuMulticastCreate makes. It lasts while it has a handle or a mapping.
struct PhysicalMemory {
  CUmemAllocationProp properties;
  Descriptor file;
  std::size_t size_bytes;
  std::shared_ptr<Charge> charge;
  int handles = 0;
  std::shared_ptr<Multicast> multicast{};  // which has no bytes of its own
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
  Multicast* multicast() const { return physical != nullptr ? physical->multicast.get() : nullptr; }
  std::byte* bytes_at(std::uint64_t address) const { return window.data + (address - window.base); }
  // The card that holds the bytes, unless they are on the host.
  int card() const;
  // Why kernels of `user` may not touch it; empty if they may.
  std::string refusal_for(const Context& user) const;
  // Why using it is a use after free; empty if it is not.
  std::string_view cause_of_death() const;

  Kind kind;
  Context* context;
  Window window;
  std::uint64_t id = 0;
  bool synchronous_memops = false;
  bool is_removed = false;
  std::shared_ptr<Charge> charge;            // until it is removed
  Descriptor file;                           // kDevice
  std::shared_ptr<Pool> pool;                // kPool
  Export source;                             // kImported
  int opens = 0;                             // kImported
  Window reservation;                        // kMapped
  DeviceSet granted_devices;                 // kMapped
  std::shared_ptr<PhysicalMemory> physical;  // kMapped, until it is removed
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
  // Fails the call unless an allocation of one of these kinds starts at the address.
  AllocationPointer find_base(std::uint64_t address, std::initializer_list<Allocation::Kind> kinds,
                              CUresult otherwise = CUDA_ERROR_INVALID_VALUE) const;

  void remove(Allocation& allocation);
  // Also makes any use of other processes' mappings of it a use after free.
  void free(Allocation& allocation);
  void remove_all(const Context& context);

 private:
  Table table_;
  std::uint64_t last_id_ = 0;
};

Allocations& allocations();

// Access to pools and to virtual memory is granted device by device.
Context& context_at(const CUmemLocation& location);
void apply_grant(const CUmemAccessDesc& grant, const Context& owner, DeviceSet& granted);
CUmemAccess_flags access_of(const CUmemLocation& location, const DeviceSet& granted);

}  // namespace weft::gpusim
