#pragma once

// Seeded lists of puts and gets, and what they must leave in memory. All ranks follow the same list.

#include <vector>

#include "tests/in_kernel/scenario.h"

namespace weft::test::in_kernel {

enum class Form { kPut, kStartPut, kPutSignal, kStartPutSignal, kPutStrided, kGet, kStartGet, kGetStrided };

// A transfer has bytes of its own on both sides, with unused ones around them. The kernel inverts its local
// slot just before and just after the call, which shows if the call uses the slot too early or too late.
struct Transfer {
  Form form = Form::kPut;
  int distance = 0;         // from the origin's rank to the target's
  bool is_staged = false;   // through shared memory, or a single thread's local memory
  device::Strides strides;  // one run unless the form is strided
  u32 remote_offset = 0;
  u32 slot_offset = 0;
  u32 slot_bytes = 0;
  u32 offset_in_slot = 0;

  WEFT_HOST_DEVICE bool is_get() const { return form >= Form::kGet; }
};

constexpr u32 kMostStagedBytes = 384;  // of a slot

struct Plan {
  struct Options {
    std::vector<Form> forms;
    std::vector<u32> sizes;  // each form moves each, and some seeded ones
    bool stages = false;
  };

  Plan(const Job& job, int ranks, const Options& options);

  std::vector<u8> first_region(int rank) const;
  std::vector<u8> first_local(int rank) const;
  std::vector<u8> last_region(int rank) const;
  std::vector<u8> last_local(int rank) const;

  const Job& job;
  int ranks;
  std::vector<Transfer> transfers;
  u32 signals = 0;  // that each rank gets
  u32 region_bytes = 0;
  u32 local_bytes = 0;
};

}  // namespace weft::test::in_kernel
