#include "device/endpoint/cuda_side.h"

#include <algorithm>
#include <bit>

#include "device/pointer.h"

namespace weft::device::endpoint {
namespace {

using Uuid = decltype(Card::gpu);

// Whether this context's atomics are atomic on the memory of that GPU. Nothing can be asked about one that
// CUDA_VISIBLE_DEVICES hides.
bool has_atomics_on(const Context& context, const Uuid& gpu) {
  if (std::bit_cast<Uuid>(context.gpu()) == gpu) {
    return true;
  }
  const Driver& driver = context.driver();
  int count = 0;
  driver.device_get_count(&count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    CUuuid uuid{};
    if (driver.device_get(&device, ordinal) == CUDA_SUCCESS &&
        driver.device_get_uuid(&uuid, device) == CUDA_SUCCESS && std::bit_cast<Uuid>(uuid) == gpu) {
      int is_native = 0;
      driver.device_get_p2p_attribute(&is_native, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                      context.ordinal(), device);
      return is_native != 0;
    }
  }
  return false;
}

}  // namespace

CudaSide::CudaSide(Commons& commons, const KernelModule& module, const Shape& shape)
    : commons_(commons),
      context_(module.context()),
      shape_(shape),
      resources_(std::make_unique<Resources>(module, shape)),
      links_(static_cast<std::size_t>(shape.size)) {}

CudaSide::~CudaSide() {
  if (memory_.board != nullptr) {
    // Kernels poll it, and it guards no data.
    std::atomic_ref(memory_.board->aborted).store(1, std::memory_order_relaxed);
    resources_->launcher().stop();
  }
  give_up_all(use_);
  if (use_ == Use::kMayGoOn && is_shared_) {
    resources_->abandon_block();
  }
  const auto free_all = [resources = resources_.release(), use = use_] {
    const std::unique_ptr<Resources> owner(resources);
    if (use == Use::kMayGoOn) {
      resources->wait_for_kernels();
    }
  };
  commons_.reaper.run(free_all, [] {});
}

Status CudaSide::allocate(std::size_t queue_bytes) {
  WEFT_TRY(aside([&] { return resources_->allocate(queue_bytes, links_.size()); }));
  memory_ = resources_->rings().memory();
  memory_.signals = {reinterpret_cast<abi::u64*>(block() + layout().signals), layout().all_signals};
  int ordering = CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE;
  context_.driver().device_get_attribute(&ordering, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING,
                                         context_.ordinal());
  orders_network_writes_ = ordering >= CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
  return {};
}

// CudaSpace::owns() may wait for the default stream, in which a kernel may be waiting for the proxy.
Buffer CudaSide::classify(std::byte* address, std::size_t size_bytes) {
  const bool is_on_gpu = device::examine(context_.driver(), address).on_device();
  return {address, size_bytes, is_on_gpu ? &commons_.space : nullptr};
}

Status CudaSide::flush_network_writes() {
  if (orders_network_writes_) {
    return {};
  }
  const CurrentContext current = context_.enter();
  WEFT_TRY(current.status());
  return context_.driver().call(&Driver::flush_gpu_direct_rdma_writes,
                                CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER);
}

abi::TeamHandle CudaSide::handle() const {
  return {.version = abi::kVersion,
          .rank = shape_.rank,
          .endpoint = reinterpret_cast<abi::Endpoint*>(block()),
          .size = shape_.size,
          .signal_count = shape_.signal_count};
}

Card CudaSide::card() {
  const std::optional<Share> shared = share({block(), layout().end, &commons_.space});
  is_shared_ = shared.has_value();
  return {std::bit_cast<Uuid>(context_.gpu()), shared};
}

// With PCIe access control or an IOMMU in the way, the driver grants peer access and the writes get lost.
Status CudaSide::write_trials(std::span<const Neighbour> neighbours, std::size_t place) {
  use_ = Use::kMayGoOn;
  for (const Neighbour& neighbour : neighbours) {
    Link& way = link(neighbour.rank);
    way.peer = neighbour.peer;
    way.block = neighbour.card.block ? map(neighbour.peer, *neighbour.card.block, holdings_[0]) : nullptr;
    way.has_atomics = has_atomics_on(context_, neighbour.card.gpu);
  }
  return aside([&] {
    for (const Link& way : links_) {
      if (way.block != nullptr) {
        WEFT_TRY(resources_->write_trial(way.block + layout().trials + place * sizeof(abi::u64)));
      }
    }
    return Status();
  });
}

Result<Trials> CudaSide::read_trials() {
  std::array<abi::u64, kMostNeighbours> cells{};
  WEFT_TRY(aside([&] { return resources_->copy(cells.data(), block() + layout().trials, sizeof(cells)); }));
  Trials arrived;
  for (std::size_t place = 0; place < cells.size(); ++place) {
    arrived[place] = cells[place] != 0;
  }
  return arrived;
}

void CudaSide::adopt_ways(std::span<const Way> ways) {
  for (int rank = 0; rank < shape_.size; ++rank) {
    const Way& way = ways[static_cast<std::size_t>(rank)];
    if (const GpuSide* image = rank == shape_.rank ? this : way.image) {
      link(rank) = {.block = reinterpret_cast<std::byte*>(image->handle().endpoint),
                    .has_atomics = true,
                    .shares_context = true};
    } else if (!way.passed_trial && std::exchange(link(rank).block, nullptr) != nullptr &&
               !std::exchange(commons_.has_reported_lost_writes, true)) {
      report(concat("kernels of rank ", shape_.rank, " reach rank ", rank,
                    " through the host: peer access is advertised, but a trial write did not arrive; "
                    "PCIe ACS or an IOMMU may be in the way"));
    }
  }
}

abi::Region CudaSide::region_through(const Link& way) const {
  const bool reaches_signals = way.block != nullptr && way.has_atomics;
  return {.shares_context = way.shares_context,
          .signals = reaches_signals ? reinterpret_cast<abi::u64*>(way.block + layout().signals) : nullptr};
}

Status CudaSide::connect(std::span<const Way> ways) {
  use_ = Use::kMayGoOn;
  adopt_ways(ways);
  std::vector<abi::Region> scratches(links_.size());
  for (std::size_t rank = 0; rank < links_.size(); ++rank) {
    scratches[rank] = region_through(links_[rank]);
    scratches[rank].size_bytes = ways[rank].has_gpu ? layout().scratch_bytes : 0;
    scratches[rank].least_reference_bytes = UINT32_MAX;
    if (const Link& way = links_[rank]; way.block != nullptr) {
      scratches[rank].memory = reinterpret_cast<abi::u8*>(way.block + layout().scratch);
      scratches[rank].has_atomics = way.has_atomics;
    }
  }
  note_ways(scratches);  // signals take the way of the scratch's atomics

  abi::Endpoint endpoint{};
  resources_->rings().describe(endpoint);
  endpoint.routes = routes();
  endpoint.time_limit_ns = static_cast<abi::u64>(shape_.time_limit.count());
  endpoint.signals = memory_.signals.data();
  endpoint.scratch = reinterpret_cast<abi::Region*>(block() + layout().scratch_regions);
  return aside([&] {
    WEFT_TRY(resources_->copy(block() + layout().scratch_regions, scratches.data(),
                              std::span(scratches).size_bytes()));
    return resources_->copy(block(), &endpoint, sizeof(endpoint));
  });
}

void CudaSide::note_ways(std::span<const abi::Region> regions) {
  for (std::size_t rank = 0; rank < regions.size(); ++rank) {
    if (const abi::Region& region = regions[rank]; region.size_bytes != 0) {
      links_[rank].is_reached_directly |= region.memory != nullptr;
      links_[rank].is_reached_by_queue |= !region.has_atomics;
    }
  }
}

abi::u32 CudaSide::routes() const {
  abi::u32 all = 0;
  for (const Link& way : links_) {
    if (way.is_reached_by_queue) {
      all |= abi::kSomeQueued;
    }
    if (way.is_reached_by_queue && way.is_reached_directly) {
      all |= abi::kSomeMixed;
    }
  }
  return all;
}

Status CudaSide::examine() {
  return aside([&] { return resources_->examine(); });
}

void CudaSide::disconnect() {
  give_up_all(Use::kEnded);
}

}  // namespace weft::device::endpoint
