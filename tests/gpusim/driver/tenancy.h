#pragma once

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/driver/watchdog.h"
#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

struct CardUse;

// One running kernel's share of its card: room for its blocks beside those of the process's other kernels,
// and the process's time slice.
class Tenancy final : public Card {
 public:
  // Waits for the process's turn on the card.
  Tenancy(const Context& context, const Launch& launch, Pulse& pulse);
  Tenancy(const Tenancy&) = delete;
  Tenancy& operator=(const Tenancy&) = delete;
  ~Tenancy() override;

  bool admit_block() override;
  void retire_block() override;
  void note_progress() override;
  void note_waiting(const std::function<std::uint64_t()>& fingerprint) override;

 private:
  bool reserve(std::uint64_t blocks);
  void answer_inquiry(const std::function<std::uint64_t()>& fingerprint);
  void let_other_processes_run();

  const Launch& launch_;
  int card_;
  CardUse& use_;
  Pulse& pulse_;
  std::uint64_t room_per_block_;
  std::uint64_t unstarted_;
  std::uint64_t reserved_ = 0;  // blocks that have room, whether or not they have started
  std::uint64_t resident_ = 0;
  std::uint64_t preemptions_ = 0;

  std::uint64_t inquiry_ = 0;
  std::uint64_t fingerprint_ = 0;
  int unchanged_rounds_ = 0;
};

// How many of a launch's blocks fit on one multiprocessor.
int blocks_per_multiprocessor(const Launch& launch);

}  // namespace weft::gpusim
