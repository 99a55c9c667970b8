#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <optional>

namespace weft::gpusim {

// Bytes by where the memory is, seen from the kernel that moved them.
struct LinkBytes {
  std::uint64_t own = 0;  // its GPU's memory, and managed memory
  std::uint64_t peer = 0;
  std::uint64_t host = 0;
};

// What this process has asked of its simulated GPUs so far. Work counts when it is queued. Bytes are those of
// copy calls, not of kernels; pinned memory counts as host and managed memory as device.
struct Counters {
  std::uint64_t launches = 0;
  std::uint64_t stream_synchronizations = 0;  // of a stream or an event, and copies that make the caller wait
  std::uint64_t device_synchronizations = 0;  // of a whole context, as freeing memory also does
  std::uint64_t bytes_host_to_device = 0;
  std::uint64_t bytes_device_to_host = 0;
  std::uint64_t bytes_device_to_device = 0;
  std::uint64_t allocations = 0;  // device, managed and pinned
  std::uint64_t ipc_mappings = 0;
  // Of global memory, counted when a kernel ends. An atomic is both, and every poll is a read.
  LinkBytes kernel_reads;
  LinkBytes kernel_writes;
  std::uint64_t copies = 0;
  // These three add up to bytes_device_to_device. An IPC mapping counts as memory of its exporter's card.
  std::uint64_t bytes_within_device = 0;
  std::uint64_t bytes_peer_to_peer = 0;
  std::uint64_t bytes_peer_through_host = 0;  // between devices that have not enabled peer access
  std::uint64_t graph_launches = 0;           // a graph's nodes count as well, at each launch
  std::uint64_t lazy_loads = 0;               // of a module or a kernel, each of which waits for its context
  std::uint64_t delay_microseconds = 0;       // that the scheduler has added to streams
  std::uint64_t preemptions = 0;              // time slices that ended with a kernel unfinished
  std::uint64_t late_rdma_writes = 0;         // that --reorder-rdma-writes has held back
  std::uint64_t rdma_flushes = 0;
};

// Empty unless the process runs on the simulator.
inline std::optional<Counters> read_counters() {
  void* function = dlsym(RTLD_DEFAULT, "gpusim_read_counters");
  if (function == nullptr) {
    return std::nullopt;
  }
  Counters counters;
  reinterpret_cast<void (*)(Counters*)>(function)(&counters);
  return counters;
}

}  // namespace weft::gpusim
