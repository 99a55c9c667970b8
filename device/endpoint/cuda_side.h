#pragma once

#include <map>
#include <vector>

#include "device/cuda_space.h"
#include "device/endpoint/host_ranges.h"
#include "device/endpoint/resources.h"
#include "device/endpoint/side_threads.h"

namespace weft::device::endpoint {

// What the sides of a process share.
struct Commons {
  Lane& lane;
  CudaSpace& space;
  HostRanges host_ranges;
  Reaper reaper;
  bool has_reported_lost_writes = false;
  bool has_reported_mapping = false;
};

class CudaSide final : public GpuSide {
 public:
  CudaSide(Commons& commons, const KernelModule& module, const Shape& shape);
  ~CudaSide() override;

  Status allocate(std::size_t queue_bytes);

  // ---- For the proxy

  const Memory& memory() const override { return memory_; }
  void execute_soon() override { resources_->launcher().wake(); }
  Status failure() override { return resources_->launcher().failure(); }
  Buffer classify(std::byte* address, std::size_t size_bytes) override;
  Status flush_network_writes() override;

  // ---- The team (cuda_side.cpp)

  abi::TeamHandle handle() const override;
  std::span<std::byte> scratch() const override {
    return {block() + layout().scratch, layout().scratch_bytes};
  }
  Card card() override;
  Status write_trials(std::span<const Neighbour> neighbours, std::size_t place) override;
  Result<Trials> read_trials() override;
  Status connect(std::span<const Way> ways) override;
  Status examine() override;
  void disconnect() override;
  void mark_unused() override { use_ = Use::kEnded; }

  // ---- Windows (cuda_side_windows.cpp)

  Status check_owns(const Buffer& region) override;
  std::optional<Share> share(const Buffer& region) override;
  Result<const abi::Region*> add_window(std::uint32_t number, std::span<const Part> parts,
                                        std::shared_ptr<void> pin) override;
  void remove_window(std::uint32_t number, Use use) override;

 private:
  // What this rank knows of one rank, itself included.
  struct Link {
    Peer peer{};
    std::byte* block = nullptr;  // null unless this GPU's stores arrive there
    bool has_atomics = false;
    bool shares_context = false;
    // By any window so far.
    bool is_reached_directly = false;
    bool is_reached_by_queue = false;
  };

  struct Mapped {
    Peer owner{};
    Share share;
    LeasePtr lease;
  };

  // What keeps some memory within the reach of kernels.
  struct Holdings {
    abi::Region* table = nullptr;
    std::vector<Mapped> mapped;
    HostRanges::Holds host_ranges;
    std::shared_ptr<void> pin;
    std::shared_ptr<void> open_mappings;  // closing one would wait for kernels, which may wait for a transfer
  };

  const BlockLayout& layout() const { return resources_->layout(); }
  std::byte* block() const { return resources_->block(); }
  Link& link(int rank) { return links_[static_cast<std::size_t>(rank)]; }
  Status aside(FunctionRef<Status()> work) { return run_aside(commons_.lane, context_, work); }

  void adopt_ways(std::span<const Way> ways);
  // With only what is about the rank.
  abi::Region region_through(const Link& way) const;
  // Null if it cannot be mapped.
  std::byte* map(Peer owner, const Share& share, Holdings& holdings);
  std::vector<abi::Region> reach(std::span<const Part> parts, Holdings& holdings);
  void give_up(Holdings holdings, Use use);
  void give_up_all(Use use);
  void note_ways(std::span<const abi::Region> regions);
  abi::u32 routes() const;

  Commons& commons_;
  const Context& context_;
  const Shape shape_;
  std::unique_ptr<Resources> resources_;
  Memory memory_;
  bool orders_network_writes_ = false;

  std::vector<Link> links_;                     // by rank
  std::map<std::uint32_t, Holdings> holdings_;  // by window; the neighbours' blocks are window 0's
  bool is_shared_ = false;
  Use use_ = Use::kEnded;
};

}  // namespace weft::device::endpoint
