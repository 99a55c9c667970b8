#pragma once

#include <cstddef>
#include <cstdint>

#include "host/base/hash.h"

namespace weft {

// A process's slot in this process's peer table. Slots are dense, start at 0 and are never reused.
enum class Peer : std::uint32_t {};

constexpr std::size_t index_of(Peer peer) {
  return static_cast<std::size_t>(peer);
}

// Names a process in the same way everywhere, also across jobs.
enum class ProcessId : std::uint64_t {};

constexpr int kRankBits = 24;
constexpr int kMaxJobSize = 1 << kRankBits;

enum class JobId : std::uint64_t {};

// An id is a hash of the job's name above the rank in that job.
constexpr ProcessId process_id(std::string_view job_name, int rank) {
  return ProcessId{hash_text(job_name) << kRankBits | static_cast<std::uint64_t>(rank)};
}

constexpr int rank_in_job(ProcessId process) {
  return static_cast<int>(static_cast<std::uint64_t>(process) % kMaxJobSize);
}

constexpr JobId job_of(ProcessId process) {
  return JobId{static_cast<std::uint64_t>(process) >> kRankBits};
}

constexpr bool same_job(ProcessId first, ProcessId second) {
  return job_of(first) == job_of(second);
}

// Processes with the same key are one client of a joined job. All others have 0.
enum class ClientKey : std::uint64_t {};

// Processes with the same key form one node of a job.
enum class NodeKey : std::uint64_t {};

}  // namespace weft
