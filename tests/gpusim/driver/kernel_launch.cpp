#include <algorithm>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/module.h"
#include "tests/gpusim/driver/multicast.h"
#include "tests/gpusim/driver/ordering.h"
#include "tests/gpusim/driver/rdma.h"
#include "tests/gpusim/driver/stream.h"
#include "tests/gpusim/ordering/block_order.h"

namespace weft::gpusim {
namespace {

CUresult result_of(Fault::Kind kind) {
  switch (kind) {
    case Fault::kIllegalAddress:
      return CUDA_ERROR_ILLEGAL_ADDRESS;
    case Fault::kMisalignedAddress:
      return CUDA_ERROR_MISALIGNED_ADDRESS;
    case Fault::kAssertion:
      return CUDA_ERROR_ASSERT;
    default:
      return CUDA_ERROR_LAUNCH_FAILED;
  }
}

// Each launch of a process is scheduled in another way.
std::uint64_t next_launch_seed(int card) {
  static std::atomic<std::uint64_t> launches = 0;
  constexpr std::uint64_t kLargePrime = 1'000'000'007;
  return machine().seed == 0 ? 0 : (machine().seed * kLargePrime + launches++) * kMostDevices + card;
}

// One launch, from the call until its end.
class RunningKernel final : public Environment {
 public:
  RunningKernel(std::shared_ptr<Kernel> kernel, Launch& launch)
      : kernel_(std::move(kernel)),
        context_(*kernel_->module().context),
        card_(machine().cards[context_.device]),
        launch_(launch) {}

  void run() {
    std::optional<LaunchOrder> order;
    if (machine().checks_ordering) {
      launch_.order = &order.emplace(machine_history(), card_, launch_.program->name);
    }
    launch_.seed = next_launch_seed(card_);
    launch_.has_native_atomics = machine().has_native_atomics;
    const std::optional<Fault> fault = execute_beside_rdma();
    order.reset();  // before the host can see a fault and act on it
    count_traffic();
    if (fault) {
      complain(fault->message);
      CUresult healthy = CUDA_SUCCESS;
      context_.fault.compare_exchange_strong(healthy, result_of(fault->kind));
    }
  }

  GlobalMemory find_global(std::uint64_t address) override {
    for (const UsedMemory& used : used_) {
      if (used.memory.window.holds(address, 1)) {
        return used.memory;
      }
    }
    const std::lock_guard lock(driver().mutex);
    AllocationPointer allocation = allocations().find(address);
    if (!is_usable(allocation) || allocation->multicast() != nullptr) {
      return {};
    }
    land_rdma_writes(*allocation, earlier_rdma_writes_);
    const MemoryIdentity identity = machine().checks_ordering ? identify(*allocation) : MemoryIdentity();
    const GlobalMemory memory{allocation->window, link_to(*allocation), identity.memory, identity.offset};
    used_.push_back({std::move(allocation), memory});
    return memory;
  }

  GlobalMemory find_replica(std::uint64_t address, int number) override {
    for (const UsedReplica& used : used_replicas_) {
      if (used.number == number && used.memory.window.holds(address, 1)) {
        return used.memory;
      }
    }
    const std::lock_guard lock(driver().mutex);
    const AllocationPointer mapping = allocations().find(address);
    if (!is_usable(mapping) || mapping->multicast() == nullptr) {
      return {};
    }
    const std::vector<Replica> replicas =
        mapping->multicast()->replicas_at(address - mapping->window.base, card_);
    if (replicas.empty()) {
      return {};
    }
    const Replica& replica = replicas[number];
    const Window window{mapping->window.base + replica.offset, replica.size_bytes, replica.bytes.get()};
    const MemoryIdentity identity = find_shared_file(window).value_or(MemoryIdentity());
    const GlobalMemory memory{window, Link::kPeer, identity.memory, identity.offset,
                              static_cast<int>(replicas.size())};
    used_replicas_.push_back({number, replica.bytes, memory});
    return memory;
  }

  std::string explain(std::uint64_t address, bool is_multicast) override {
    constexpr std::uint64_t kNearBytes = 1 << 20;
    const std::lock_guard lock(driver().mutex);
    const AllocationPointer below = allocations().find_below(address);
    if (below == nullptr || address - below->window.base > below->window.size_bytes + kNearBytes) {
      return "it is in no device, managed or pinned allocation";
    }
    if (std::string refusal = below->refusal_for(context_);
        below->window.holds(address, 1) && !refusal.empty()) {
      return refusal;
    }
    if (below->window.holds(address, 1) && below->multicast() != nullptr) {
      return is_multicast ? "a device of its multicast object has no memory bound there"
                          : "it is a multicast address, which only multimem instructions may use";
    }
    if (below->window.holds(address, 1) && is_multicast) {
      return "it is no multicast address";
    }
    return concat("it is at offset ", address - below->window.base, " from an allocation of ",
                  below->window.size_bytes, " bytes");
  }

  bool is_cancelled() override { return context_.fault != CUDA_SUCCESS; }

 private:
  struct UsedMemory {
    AllocationPointer allocation;
    GlobalMemory memory;
  };

  struct UsedReplica {
    int number;
    std::shared_ptr<std::byte> bytes;
    GlobalMemory memory;
  };

  bool is_usable(const AllocationPointer& allocation) const {
    return allocation != nullptr && allocation->refusal_for(context_).empty();
  }

  std::optional<Fault> execute_beside_rdma() {
    std::unique_lock lock(driver().mutex);
    earlier_rdma_writes_ = note_kernel_start();
    lock.unlock();
    std::optional<Fault> fault = execute(launch_, *this);
    lock.lock();
    note_kernel_end();
    return fault;
  }

  Link link_to(const Allocation& allocation) const {
    if (allocation.is_on_host()) {
      return Link::kHost;
    }
    return allocation.kind == Allocation::kManaged || allocation.card() == card_ ? Link::kOwn : Link::kPeer;
  }

  void count_traffic() const {
    constexpr std::uint64_t LinkBytes::*kCounters[] = {&LinkBytes::own, &LinkBytes::peer, &LinkBytes::host};
    const std::lock_guard lock(driver().mutex);
    for (std::size_t link = 0; link < launch_.traffic.size(); ++link) {
      driver().counters.kernel_reads.*kCounters[link] += launch_.traffic[link].read_bytes;
      driver().counters.kernel_writes.*kCounters[link] += launch_.traffic[link].written_bytes;
    }
  }

  std::shared_ptr<Kernel> kernel_;
  Context& context_;
  int card_;
  Launch& launch_;
  std::vector<UsedMemory> used_;
  std::vector<UsedReplica> used_replicas_;
  std::uint64_t earlier_rdma_writes_ = 0;
};

}  // namespace

void run_kernel(std::shared_ptr<Kernel> kernel, Launch& launch) {
  RunningKernel(std::move(kernel), launch).run();
}

}  // namespace weft::gpusim
