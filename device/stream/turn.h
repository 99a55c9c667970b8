#pragma once

#include <atomic>

#include "device/stream/station.h"

namespace weft::device::stream {

// The end of one launch, for later ones on other streams to wait for. It is made and destroyed under the
// lane's lock, and its other calls are made without.
class Turn {
 public:
  explicit Turn(Station& station) : station_(station), event_(station.take_event()) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { station_.give_back(std::move(event_)); }

  // One of these two follows the attempt to launch.
  Status record(CUstream stream);
  void pass() { settle(State::kPassed); }

  // Waits for another thread that is still launching.
  Status hold_back(CUstream stream) const;

 private:
  enum class State : int { kOpen, kRecorded, kPassed };

  void settle(State state);

  Station& station_;
  Station::Event event_;
  std::atomic<State> state_ = State::kOpen;
};

}  // namespace weft::device::stream
