#pragma once

#include <cstddef>
#include <cstdint>

namespace weft {

// A process's slot in this process's peer table. Slots are dense, start at 0 and are never reused.
enum class Peer : std::uint32_t {};

constexpr std::size_t index_of(Peer peer) {
  return static_cast<std::size_t>(peer);
}

// Names a process in the same way everywhere, also across jobs.
enum class ProcessId : std::uint64_t {};

// Processes with the same key form one node of a job.
enum class NodeKey : std::uint64_t {};

}  // namespace weft
