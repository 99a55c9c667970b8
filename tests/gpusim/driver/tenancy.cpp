#include "tests/gpusim/driver/tenancy.h"

#include <array>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/ledger.h"

namespace weft::gpusim {

// What all the kernels of this process have of one card.
struct CardUse {
  std::atomic<std::uint64_t> room_taken = 0;

  std::mutex turn_mutex;  // held while the process waits for its turn, which stops all its kernels
  int kernels = 0;
  std::chrono::steady_clock::time_point slice_end;
};

namespace {

// So large that rounding a block's share down never makes room for another block.
constexpr std::uint64_t kRoomPerMultiprocessor = 1 << 20;
constexpr std::chrono::milliseconds kTimeSlice{1};
// Enough for every warp to have had turns.
constexpr int kRoundsThatProve = 256;

void begin_slice(CardUse& use, int card) {
  ledger().take_card(card);
  use.slice_end = std::chrono::steady_clock::now() + kTimeSlice;
}

}  // namespace

int blocks_per_multiprocessor(const Launch& launch) {
  return resident_blocks_per_multiprocessor(volume(launch.block),
                                            launch.program->shared_bytes + launch.dynamic_shared_bytes);
}

Tenancy::Tenancy(const Context& context, const Launch& launch, Pulse& pulse)
    : launch_(launch),
      card_(card_of(context.device)),
      use_(instance<std::array<CardUse, kMostDevices>>()[card_]),
      pulse_(pulse),
      room_per_block_(kRoomPerMultiprocessor / blocks_per_multiprocessor(launch)),
      unstarted_(volume(launch.grid)) {
  if (machine().has_time_slices) {
    const std::lock_guard lock(use_.turn_mutex);
    if (use_.kernels++ == 0) {
      begin_slice(use_, card_);
    }
  }
}

Tenancy::~Tenancy() {
  use_.room_taken -= reserved_ * room_per_block_;
  pulse_.note_details({}, 0);
  if (machine().has_time_slices) {
    const std::lock_guard lock(use_.turn_mutex);
    if (--use_.kernels == 0) {
      ledger().give_up_card(card_);
    }
  }
  if (preemptions_ != 0) {
    const std::lock_guard lock(driver().mutex);
    driver().counters.preemptions += preemptions_;
  }
}

bool Tenancy::reserve(std::uint64_t blocks) {
  const std::uint64_t room = blocks * room_per_block_;
  std::uint64_t taken = use_.room_taken;
  while (taken + room <= machine().multiprocessors * kRoomPerMultiprocessor) {
    if (use_.room_taken.compare_exchange_weak(taken, taken + room)) {
      reserved_ += blocks;
      return true;
    }
  }
  return false;
}

// A cooperative grid gets room for all its blocks or for none.
bool Tenancy::admit_block() {
  if (resident_ == reserved_ && !reserve(launch_.grid_workspace != 0 ? unstarted_ : 1)) {
    return false;
  }
  ++resident_;
  --unstarted_;
  return true;
}

void Tenancy::retire_block() {
  --resident_;
  --reserved_;
  use_.room_taken -= room_per_block_;
}

void Tenancy::note_progress() {
  inquiry_ = 0;
  pulse_.note_progress();
  let_other_processes_run();
}

void Tenancy::note_waiting(const std::function<std::uint64_t()>& fingerprint) {
  pulse_.note_details(launch_.spin, unstarted_);
  pulse_.note_waiting(resident_ == 0 ? Pulse::kWithoutRoom : Pulse::kPolling);
  answer_inquiry(fingerprint);
  let_other_processes_run();
}

// A loop that counts its tries or reads a clock changes a register, and may yet give up.
void Tenancy::answer_inquiry(const std::function<std::uint64_t()>& fingerprint) {
  const std::uint64_t inquiry = Pulse::inquiry();
  if (inquiry == 0) {
    return;
  }
  const std::uint64_t latest = fingerprint();
  unchanged_rounds_ = inquiry == inquiry_ && latest == fingerprint_ ? unchanged_rounds_ + 1 : 0;
  inquiry_ = inquiry;
  fingerprint_ = latest;
  pulse_.confirm_stuck(unchanged_rounds_ >= kRoundsThatProve ? inquiry : 0);
}

void Tenancy::let_other_processes_run() {
  if (!machine().has_time_slices) {
    return;
  }
  const std::lock_guard lock(use_.turn_mutex);
  if (std::chrono::steady_clock::now() >= use_.slice_end && ledger().is_card_wanted(card_)) {
    ++preemptions_;
    ledger().give_up_card(card_);
    begin_slice(use_, card_);
  }
}

}  // namespace weft::gpusim
