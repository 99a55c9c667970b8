#pragma once

#include <list>
#include <map>

#include "device/exports.h"
#include "device/mapper.h"
#include "host/base/function_ref.h"
#include "host/memory/sharing.h"

namespace weft::device {

// The neighbours' allocations that this process has open. A mapping keeps its owner's memory from being
// reused even after a free, so the cache is bounded in bytes. One that is leased is never closed.
class MappingCache {
 public:
  struct Wanted {
    Peer owner{};
    Export allocation;
    // Not counted: a depot, which is small and the last resort of all paths, or what kernels hold for good.
    bool is_exempt = false;
    bool is_for_a_window = false;  // whose making may wait for the program's kernels
  };

  // A limit of 0 is a quarter of the memory of the GPU that maps.
  MappingCache(MemorySpace& space, std::size_t limit_bytes) : space_(space), limit_bytes_(limit_bytes) {}
  MappingCache(const MappingCache&) = delete;
  MappingCache& operator=(const MappingCache&) = delete;
  ~MappingCache();

  // Some bytes of an allocation. The cache outlives the lease. Code::kOutOfResources if there is no room.
  Result<LeasePtr> lease(const Context& context, const Wanted& wanted, std::size_t offset,
                         std::size_t size_bytes);
  // Those mappings stay open until the next that is opened, or one of the calls below.
  void forget(Peer owner);
  void forget(Peer owner, const Export& allocation);
  void close_forgotten();
  // These also close what keep_open() keeps. They return when that is done, unless it is postponed or
  // waits for the program's kernels.
  void close_after_window(Peer owner, const Export& allocation);
  void close_idle();
  // While the result lives no transfer closes a mapping, as the program's kernels may be waiting for it.
  std::shared_ptr<void> keep_open() const { return keepers_; }
  Mapper& mapper() { return mapper_; }

 private:
  class EntryLease;

  struct Entry {
    const Context* context = nullptr;
    Wanted what;
    Mapping mapping;
    std::size_t leases = 0;
    bool is_stale = false;
  };
  using Place = std::list<Entry>::iterator;
  using Key = std::tuple<Peer, std::uint64_t, const Context*>;

  Result<Place> open(const Context& context, const Wanted& wanted);
  bool make_room(std::size_t size_bytes, std::size_t limit_bytes);
  bool is_kept_open() const { return keepers_.use_count() > 1; }
  void retire_if(FunctionRef<bool(const Entry&)> is_stale, bool may_close);
  void retire(Peer owner, const Export& allocation, bool may_close);
  void close(Place place);

  MemorySpace& space_;
  std::size_t limit_bytes_;
  std::size_t mapped_bytes_ = 0;
  std::list<Entry> entries_;  // the least recently used first
  std::map<Key, Place> places_;
  std::shared_ptr<void> keepers_ = std::make_shared<int>();
  Mapper mapper_;
};

}  // namespace weft::device
