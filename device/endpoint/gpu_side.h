// What a team's endpoint needs of a GPU. This header needs nothing of CUDA.

#pragma once

#include <array>
#include <bitset>
#include <chrono>
#include <memory>
#include <optional>
#include <span>

#include "host/memory/sharing.h"
#include "host/proxy/gpu.h"

namespace weft::device::endpoint {

// Only the first ranks of a node, up to this many, map each other.
constexpr std::size_t kMostNeighbours = 256;
// By a rank's place among those.
using Trials = std::bitset<kMostNeighbours>;

struct Shape {
  int rank = 0;
  int size = 1;
  std::uint32_t signal_count = 0;
  std::chrono::nanoseconds time_limit{};
};

// What the other ranks learn of a rank's GPU side.
struct Card {
  std::array<char, 16> gpu{};  // its UUID, as each process numbers the GPUs in its own way
  std::optional<Share> block;
};

struct Neighbour {
  int rank = 0;
  Peer peer{};
  Card card;
};

class GpuSide;

// How one rank's signals and scratch are reached. By default it is through the proxy.
struct Way {
  bool has_gpu = false;
  bool passed_trial = false;
  const GpuSide* image = nullptr;  // in the same context
};

// One rank's part of a window. One with no memory and no share, as an empty one, is left to the proxy.
struct Part {
  std::size_t size_bytes = 0;
  std::byte* on_this_gpu = nullptr;
  std::byte* on_host = nullptr;  // all of a window's are in one mapping
  std::optional<Share> share;    // of a neighbour's GPU memory
  std::uint32_t least_reference_bytes = UINT32_MAX;
};

// Whether kernels, here or in other ranks, may still be using what is given up.
enum class Use : bool { kEnded, kMayGoOn };

// All that one rank's kernels share with the host and with other ranks. Calls are made under the lane's lock.
// Those that give a Status or a Result may wait for running kernels, and make progress meanwhile. The others
// wait only briefly, make no progress, and leave the rest to a thread.
class GpuSide : public proxy::Gpu {
 public:
  // It aborts the waits of kernels. Without mark_unused() it frees nothing before those have ended.
  virtual ~GpuSide() = default;

  virtual abi::TeamHandle handle() const = 0;
  virtual std::span<std::byte> scratch() const = 0;

  // ---- Set-up, in this order. All ranks finish a step before any starts the next.

  virtual Card card() = 0;
  // Maps the neighbours where it can, and writes to their cells at this rank's place.
  virtual Status write_trials(std::span<const Neighbour> neighbours, std::size_t place) = 0;
  virtual Result<Trials> read_trials() = 0;
  virtual Status connect(std::span<const Way> ways) = 0;

  // ---- Windows

  // Fails for GPU memory that this context does not own.
  virtual Status check_owns(const Buffer& region) = 0;
  // Nothing for memory that CUDA IPC does not cover.
  virtual std::optional<Share> share(const Buffer& region) = 0;
  // Gives the table of regions, which lasts as long as this object. `pin` is kept while the parts are mapped.
  virtual Result<const abi::Region*> add_window(std::uint32_t number, std::span<const Part> parts,
                                                std::shared_ptr<void> pin) = 0;
  // Empties the table and unmaps the parts.
  virtual void remove_window(std::uint32_t number, Use use) = 0;

  // ---- The end

  // failure(), as of this moment.
  virtual Status examine() = 0;
  // Unmaps all memory of others, after this rank's kernels have ended.
  virtual void disconnect() = 0;
  // For when the kernels of all ranks have ended.
  virtual void mark_unused() = 0;
};

class GpuSides {
 public:
  // Its sides go first. It waits until all that they had is freed.
  virtual ~GpuSides() = default;

  // In the calling thread's context; null if it has none. Its signals and scratch are zero on return.
  virtual Result<std::unique_ptr<GpuSide>> open(const Shape& shape) = 0;
};

}  // namespace weft::device::endpoint
