#include <algorithm>

#include "device/endpoint/cuda_side.h"
#include "device/pointer.h"

namespace weft::device::endpoint {
namespace {

// Neighbours' regions may share pages, so they are registered as one.
std::span<std::byte> host_extent_of(std::span<const Part> parts) {
  std::byte* begin = nullptr;
  std::byte* end = nullptr;
  for (const Part& part : parts) {
    if (part.on_host != nullptr) {
      begin = begin == nullptr ? part.on_host : std::min(begin, part.on_host);
      end = std::max(end, part.on_host + part.size_bytes, std::less<>());
    }
  }
  return {begin, end};
}

}  // namespace

Status CudaSide::check_owns(const Buffer& region) {
  if (region.on_host() || region.size == 0) {
    return {};
  }
  // A kernel that left the allocation would end the program's use of the GPU.
  for (const std::byte* address : {region.data, region.data + region.size - 1}) {
    const PointerFacts memory = device::examine(context_.driver(), address);
    WEFT_TRY(context_.driver().check(memory.failure, "the GPU"));
    if (!memory.on_device()) {
      return error(Code::kInvalidArgument, "the region at ", static_cast<const void*>(region.data),
                   " has been freed, or is longer than its allocation");
    }
    if (memory.ordinal != context_.ordinal()) {
      return error(Code::kInvalidArgument, "the region is on GPU ", memory.ordinal,
                   ", but the kernels are on GPU ", context_.ordinal());
    }
    if (memory.context != nullptr && memory.context != context_.handle()) {
      return error(Code::kInvalidArgument, "the region belongs to another CUDA context than the kernels");
    }
  }
  return {};
}

std::optional<Share> CudaSide::share(const Buffer& region) {
  Result<Share> shared = commons_.space.sharing()->share(region);
  return shared.ok() ? std::optional(*shared) : std::nullopt;
}

std::byte* CudaSide::map(Peer owner, const Share& share, Holdings& holdings) {
  Result<LeasePtr> lease =
      commons_.space.sharing()->map_in(context_, owner, share, CudaSharing::Hold::kForAWindow);
  if (!lease.ok()) {
    // Where the GPUs have no peer access, that is as expected.
    if (lease.status().code() == Code::kOutOfResources &&
        !std::exchange(commons_.has_reported_mapping, true)) {
      report(concat("kernels of rank ", shape_.rank,
                    " reach a neighbour through the host: ", lease.status().message()));
    }
    return nullptr;
  }
  return holdings.mapped.emplace_back(Mapped{owner, share, std::move(*lease)}).lease->buffer().data;
}

std::vector<abi::Region> CudaSide::reach(std::span<const Part> parts, Holdings& holdings) {
  const std::span<std::byte> extent = host_extent_of(parts);
  std::byte* const extent_for_kernels = commons_.host_ranges.reach(context_, extent, holdings.host_ranges);

  std::vector<abi::Region> regions;
  for (const Part& part : parts) {
    const Link& way = links_[regions.size()];
    std::byte* memory = nullptr;
    if (part.on_host != nullptr && extent_for_kernels != nullptr) {
      memory = extent_for_kernels + (part.on_host - extent.data());
    } else if (way.block != nullptr) {
      memory = part.share ? map(way.peer, *part.share, holdings) : part.on_this_gpu;
    }
    abi::Region& region = regions.emplace_back(region_through(way));
    region.memory = reinterpret_cast<abi::u8*>(memory);
    region.size_bytes = part.size_bytes;
    region.least_reference_bytes = part.least_reference_bytes;
    region.has_atomics = memory != nullptr && part.on_host == nullptr && way.has_atomics;
  }
  return regions;
}

Result<const abi::Region*> CudaSide::add_window(std::uint32_t number, std::span<const Part> parts,
                                                std::shared_ptr<void> pin) {
  commons_.reaper.run_what_is_due();  // an earlier window may have had the same memory
  Holdings holdings{.pin = std::move(pin), .open_mappings = commons_.space.sharing()->keep_mappings_open()};
  const std::vector<abi::Region> regions = reach(parts, holdings);
  note_ways(regions);
  const abi::u32 all_routes = routes();
  Status uploaded = aside([&] {
    Result<abi::Region*> table = resources_->make_table(regions);
    WEFT_TRY(table.status());
    holdings.table = *table;
    return resources_->copy(block() + offsetof(abi::Endpoint, routes), &all_routes, sizeof(all_routes));
  });
  if (!uploaded.ok()) {
    give_up(std::move(holdings), Use::kEnded);
    return uploaded;
  }
  return holdings_.emplace(number, std::move(holdings)).first->second.table;
}

void CudaSide::remove_window(std::uint32_t number, Use use) {
  if (auto found = holdings_.extract(number)) {
    give_up(std::move(found.mapped()), use);
  }
}

void CudaSide::give_up_all(Use use) {
  while (!holdings_.empty()) {
    remove_window(holdings_.begin()->first, use);
  }
}

void CudaSide::give_up(Holdings holdings, Use use) {
  HostRanges::let_go(holdings.host_ranges);
  const auto on_the_side = [&resources = *resources_, table = holdings.table, ranges = holdings.host_ranges,
                            ranks = links_.size(), use] {
    if (table != nullptr && resources.context().alive()) {
      const CurrentContext current = resources.context().enter();
      const std::vector<abi::Region> empty(ranks);
      std::ignore = resources.copy(table, empty.data(), std::span(empty).size_bytes());
    }
    if (use == Use::kMayGoOn) {
      resources.wait_for_kernels();
    }
    HostRanges::unregister(ranges);
  };
  const auto afterwards = [&commons = commons_, held = std::make_shared<Holdings>(std::move(holdings))] {
    commons.host_ranges.erase(held->host_ranges);
    for (Mapped& mapped : held->mapped) {
      mapped.lease.reset();
      commons.space.sharing()->unmap_window(mapped.owner, mapped.share);  // its owner may free it next
    }
  };
  commons_.reaper.run(on_the_side, afterwards);
}

}  // namespace weft::device::endpoint
