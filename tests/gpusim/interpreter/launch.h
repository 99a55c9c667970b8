#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/gpusim/interpreter/program.h"

namespace weft::gpusim {

using Extent = std::array<std::uint32_t, 3>;

inline std::uint64_t volume(const Extent& extent) {
  return std::uint64_t{extent[0]} * extent[1] * extent[2];
}

// Addresses that a kernel may use, and where the simulator keeps their bytes.
struct Window {
  std::uint64_t base = 0;
  std::uint64_t size_bytes = 0;
  std::byte* data = nullptr;

  bool holds(std::uint64_t address, std::uint64_t bytes) const {
    return address - base < size_bytes && bytes <= size_bytes - (address - base);
  }
};

// What lies between a kernel and some memory. Managed memory counts as the kernel's own.
enum class Link : std::uint8_t { kOwn, kPeer, kHost };

struct GlobalMemory {
  Window window;
  Link link = Link::kOwn;
  // The same for the same bytes, through whatever mapping in whatever process.
  std::uint64_t identity = 0;
  std::uint64_t offset = 0;
  int replicas = 1;  // the devices behind a multicast address
};

// What a running kernel needs from the driver.
class Environment {
 public:
  virtual ~Environment() = default;

  // The allocation around `address`, valid until the kernel ends; empty if the kernel may not use it.
  virtual GlobalMemory find_global(std::uint64_t address) = 0;
  // The same for a multicast address: the bytes of one of its devices, which count from the kernel's own.
  virtual GlobalMemory find_replica(std::uint64_t address, int number) = 0;
  // Why an access at `address` was refused.
  virtual std::string explain(std::uint64_t address, bool is_multicast) = 0;
  virtual bool is_cancelled() = 0;
};

// How a running kernel shares its card with other kernels.
class Card {
 public:
  virtual ~Card() = default;

  // False while the card has no room for another block.
  virtual bool admit_block() = 0;
  virtual void retire_block() = 0;
  // One of these ends each round. `fingerprint` hashes the registers of the resident blocks.
  virtual void note_progress() = 0;
  virtual void note_waiting(const std::function<std::uint64_t()>& fingerprint) = 0;
};

struct Traffic {
  std::uint64_t read_bytes = 0;
  std::uint64_t written_bytes = 0;
};

// A poll of global memory.
struct Spin {
  std::uint64_t block = 0;
  std::uint32_t thread = 0;
  std::uint64_t address = 0;
  std::string_view instruction;
};

// For a report. Empty if there was no poll.
std::string describe(const Spin& spin);

class LaunchOrder;

struct Launch {
  const Program* program = nullptr;
  Card* card = nullptr;
  int multiprocessors = 0;
  Extent grid{};
  Extent block{};
  std::size_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  std::uint64_t grid_workspace = 0;  // the address of a cooperative launch's barrier
  std::uint64_t seed = 0;
  bool has_native_atomics = true;
  const LaunchOrder* order = nullptr;  // null unless races are checked

  // What the kernel has done so far.
  std::array<Traffic, 3> traffic{};  // by Link
  Spin spin{};                       // the latest
  bool is_busy = false;              // its last round made progress
};

// What ends a kernel early. Handlers throw it.
struct Fault {
  enum Kind : std::uint8_t {
    kIllegalAddress,
    kMisalignedAddress,
    kAssertion,
    kTrap,
    kDeadlock,
    kRace,
    kNoNativeAtomics
  };

  Kind kind;
  std::string message;
};

// Only this many blocks per multiprocessor run at once, as on a real card.
int resident_blocks_per_multiprocessor(std::uint64_t threads, std::size_t shared_bytes);

// Runs a kernel to its end on the calling thread.
std::optional<Fault> execute(Launch& launch, Environment& environment);

}  // namespace weft::gpusim
