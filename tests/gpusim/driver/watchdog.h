#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

inline constexpr int kDeadlockExitCode = 71;

// How the operation that a stream runs is doing. The stream's thread writes it without the driver's mutex.
class Pulse {
 public:
  enum State : std::uint8_t { kWorking, kPolling, kWithoutRoom, kInHostFunction };

  void note_progress();
  void note_waiting(State state) { state_ = state; }
  // For a kernel.
  void note_details(const Spin& spin, std::uint64_t unstarted_blocks);

  // Not 0 while the watchdog asks whether operations are stuck, and a new number each time that it asks.
  static std::uint64_t inquiry();
  // The answer: since the inquiry began, the operation has shown that only a write to memory can move it on.
  void confirm_stuck(std::uint64_t inquiry) { stuck_in_inquiry_ = inquiry; }

  bool is_working() const { return state_ == kWorking; }
  bool is_stuck() const { return inquiry() != 0 && stuck_in_inquiry_ == inquiry(); }
  std::string describe() const;

 private:
  std::atomic<State> state_ = kWorking;
  std::atomic<std::uint64_t> stuck_in_inquiry_ = 0;
  mutable std::mutex details_mutex_;
  Spin spin_;
  std::uint64_t unstarted_blocks_ = 0;
};

// Starts the thread that ends the process over a deadlock, unless it runs.
void start_watchdog();

// From now on another process may be what this one waits for.
void note_sharing();

}  // namespace weft::gpusim
