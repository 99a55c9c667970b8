#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "tests/gpusim/interpreter/translation.h"
#include "tests/gpusim/interpreter/warp.h"
#include "tests/gpusim/ordering/race_check.h"

namespace weft::gpusim {

// Where a space starts among generic addresses: far above any address of the process.
constexpr std::uint64_t generic_base(ptx::Space space) {
  const bool is_global = space == ptx::Space::kGlobal || space == ptx::Space::kGeneric;
  return is_global ? 0 : static_cast<std::uint64_t>(space) << 60;
}

constexpr ptx::Space space_of(std::uint64_t generic_address) {
  for (const ptx::Space space : {ptx::Space::kShared, ptx::Space::kLocal, ptx::Space::kParameter}) {
    if ((generic_address ^ generic_base(space)) >> 56 == 0) {
      return space;
    }
  }
  return ptx::Space::kGlobal;
}

// Checks the addresses of one instruction's lanes and finds their bytes. Every access of a kernel comes here.
class Access {
 public:
  enum Kind : std::uint8_t { kRead, kWrite, kUpdate };

  // `bytes` is a power of two. A multimem instruction makes one access for each `replica`.
  Access(Warp& warp, const Instruction& instruction, ptx::Space space, std::uint64_t bytes, Kind kind,
         int replica = 0)
      : warp_(warp),
        instruction_(instruction),
        space_(space),
        bytes_(bytes),
        kind_(kind),
        replica_(replica),
        address_mask_(generic_base(space) == 0 ? ~std::uint64_t{0} : ~std::uint32_t{0}) {}
  Access(const Access&) = delete;
  Access& operator=(const Access&) = delete;
  ~Access() { leave_window(); }

  std::byte* locate(int lane, std::uint64_t address) {
    address &= address_mask_;
    if (address - base_ >= start_limit_ || (address & (bytes_ - 1)) != 0) [[unlikely]] {
      find_window(lane, address);
    }
    ++located_;
    return data_ + (address - base_) + lane * lane_stride_;
  }

  // Of the address just located.
  int replicas() const { return global_.replicas; }

  // If the bytes just located are checked for races, check() must hear of each piece of them.
  bool is_checked() const { return race_check_.has_value(); }
  void check(int lane, const void* piece, std::size_t size_bytes, std::uint64_t old_value,
             std::uint64_t value);

 private:
  void find_window(int lane, std::uint64_t address);
  void enter_global(int lane, std::uint64_t address);
  void leave_window();
  [[noreturn]] void fail(Fault::Kind kind, int lane, std::uint64_t address, std::string_view why) const;

  Warp& warp_;
  const Instruction& instruction_;
  ptx::Space space_;
  std::uint64_t bytes_;
  Kind kind_;
  int replica_;
  std::uint64_t address_mask_;  // offsets within a space may come in 32-bit registers

  // The window of the last lane, which is nearly always that of the next.
  std::uint64_t base_ = 0;
  std::uint64_t start_limit_ = 0;
  std::byte* data_ = nullptr;
  std::size_t lane_stride_ = 0;
  std::uint64_t located_ = 0;
  GlobalMemory global_;  // empty in the other spaces
  std::optional<RaceCheck> race_check_;
};

// What an instruction's modifiers say about order.
struct Ordering {
  Reach reach = Reach::kWeak;
  bool releases = false;
  bool acquires = false;
};

// `plain` is the reach of an instruction that has no such modifiers.
Ordering take_ordering(Translation& translation, Reach plain);

// An access that releases comes after the first of these, and one that acquires before the second.
void emit_release(Translation& translation, const Ordering& ordering);
void emit_acquire(Translation& translation, const Ordering& ordering);

// Emits a step whose first input, with its offset and space, is the address in the given operand.
Instruction& emit_access(Translation& translation, Handler handler, std::size_t address_operand, Reach reach);

}  // namespace weft::gpusim
