#include "device/mapping_cache.h"

namespace weft::device {
namespace {

// CUDA maps whole pages. That bounds the number of entries too.
constexpr std::size_t kPageBytes = 2 * kMiB;

std::size_t cost_of(const MappingCache::Wanted& wanted) {
  return wanted.is_exempt ? 0 : round_up(wanted.allocation.size_bytes, kPageBytes);
}

}  // namespace

class MappingCache::EntryLease final : public Lease {
 public:
  EntryLease(MappingCache& cache, Place place, const Buffer& buffer, bool is_for_a_window)
      : Lease(buffer), cache_(cache), place_(place), is_for_a_window_(is_for_a_window) {
    ++place_->leases;
  }
  ~EntryLease() override {
    if (--place_->leases == 0 && place_->is_stale && (is_for_a_window_ || !cache_.is_kept_open())) {
      cache_.close(place_);
    }
  }

 private:
  MappingCache& cache_;
  Place place_;
  bool is_for_a_window_;
};

MappingCache::~MappingCache() {
  while (!entries_.empty()) {
    close(entries_.begin());
  }
}

Result<LeasePtr> MappingCache::lease(const Context& context, const Wanted& wanted, std::size_t offset,
                                     std::size_t size_bytes) {
  const auto known = places_.find({wanted.owner, wanted.allocation.buffer_id, &context});
  Result<Place> place = known != places_.end() ? known->second : open(context, wanted);
  WEFT_TRY(place.status());
  entries_.splice(entries_.end(), entries_, *place);
  const Buffer buffer{as_pointer((*place)->mapping->get()) + offset, size_bytes, &space_};
  return LeasePtr(std::make_unique<EntryLease>(*this, *place, buffer, wanted.is_for_a_window));
}

Result<MappingCache::Place> MappingCache::open(const Context& context, const Wanted& wanted) {
  const bool may_close = wanted.is_for_a_window || !is_kept_open();
  // What the owner had at these addresses before is freed, and CUDA refuses to map both.
  const auto was_there = [&](const Entry& entry) {
    const Export& old = entry.what.allocation;
    return entry.what.owner == wanted.owner && old.buffer_id != wanted.allocation.buffer_id &&
           old.overlaps(wanted.allocation);
  };
  retire_if(was_there, may_close);
  const std::size_t limit_bytes = limit_bytes_ != 0 ? limit_bytes_ : context.memory_bytes() / 4;
  if (!wanted.is_exempt && !make_room(cost_of(wanted), limit_bytes)) {
    return error(Code::kOutOfResources, "an allocation of ", wanted.allocation.size_bytes,
                 " bytes does not fit the ", limit_bytes, " that may be mapped");
  }
  mapper_.prepare_to_open(context, wanted.allocation.handle);
  if (may_close) {
    mapper_.close_now();
  }
  if (!wanted.is_exempt && mapper_.has_closes_left()) {
    return error(Code::kOutOfResources, "old mappings stay open while kernels may be waiting");
  }
  Result<Mapping> mapping = mapper_.open(context, wanted.allocation.handle);
  if (mapping.status().code() == Code::kOutOfResources && may_close) {
    // CUDA maps whole pages, which freed memory may have shared with this allocation.
    retire_if([&](const Entry& entry) { return entry.what.owner == wanted.owner && entry.leases == 0; },
              true);
    mapper_.close_now();
    mapping = mapper_.open(context, wanted.allocation.handle);
  }
  WEFT_TRY(mapping.status());
  mapped_bytes_ += cost_of(wanted);
  const auto place = entries_.insert(entries_.end(), {&context, wanted, std::move(*mapping)});
  places_.emplace(Key{wanted.owner, wanted.allocation.buffer_id, &context}, place);
  return place;
}

// Closes nothing unless that makes enough room.
bool MappingCache::make_room(std::size_t size_bytes, std::size_t limit_bytes) {
  std::vector<Place> idle;
  std::size_t kept_bytes = mapped_bytes_;
  for (auto place = entries_.begin(); place != entries_.end() && kept_bytes + size_bytes > limit_bytes;
       ++place) {
    if (place->leases == 0 && !place->what.is_exempt && !is_kept_open()) {
      idle.push_back(place);
      kept_bytes -= cost_of(place->what);
    }
  }
  if (kept_bytes + size_bytes > limit_bytes) {
    return false;
  }
  for (const Place place : idle) {
    close(place);
  }
  return true;
}

void MappingCache::forget(Peer owner) {
  retire_if([&](const Entry& entry) { return entry.what.owner == owner; }, !is_kept_open());
}

void MappingCache::forget(Peer owner, const Export& allocation) {
  retire(owner, allocation, !is_kept_open());
}

void MappingCache::close_after_window(Peer owner, const Export& allocation) {
  retire(owner, allocation, true);
  mapper_.close_now();
}

void MappingCache::close_idle() {
  retire_if([](const Entry& entry) { return entry.leases == 0; }, true);
  mapper_.close_now();
}

void MappingCache::close_forgotten() {
  if (!is_kept_open()) {
    mapper_.close_now();
  }
}

void MappingCache::retire(Peer owner, const Export& allocation, bool may_close) {
  const auto maps_it = [&](const Entry& entry) {
    return entry.what.owner == owner && entry.what.allocation.buffer_id == allocation.buffer_id;
  };
  retire_if(maps_it, may_close);
}

void MappingCache::retire_if(FunctionRef<bool(const Entry&)> is_stale, bool may_close) {
  for (auto next = entries_.begin(); next != entries_.end();) {
    const auto place = next++;
    place->is_stale |= is_stale(*place);
    if (may_close && place->is_stale && place->leases == 0) {
      close(place);
    }
  }
}

void MappingCache::close(Place place) {
  mapped_bytes_ -= cost_of(place->what);
  places_.erase({place->what.owner, place->what.allocation.buffer_id, place->context});
  mapper_.close(std::move(place->mapping));
  entries_.erase(place);
}

}  // namespace weft::device
