#pragma once

#include <algorithm>
#include <chrono>
#include <string>

#include "device/stream/submission.h"
#include "device/stream/venue.h"

namespace weft::device::stream {

// One call that is queued on a stream, or captured in a graph.
class Operation {
 public:
  explicit Operation(const Venue& venue) : venue_(venue) {}
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  const Venue& venue() const { return venue_; }
  StreamName& stream() { return venue_.name; }
  const Retirement& retirement() const { return retirement_; }
  std::chrono::steady_clock::time_point queued_at() const { return queued_at_; }

  virtual std::string describe() const = 0;
  // What it counts as in WEFT_GPU_STREAM_OPERATIONS.
  virtual std::size_t weight() const { return 1; }
  virtual bool uses(const rma::Window& window) const {
    return std::ranges::count(venue_.windows, std::optional(window.id())) != 0;
  }

  // True if anything happened. A failure of the work is put in `failure`.
  virtual bool advance(Status& failure) = 0;
  // For when the context has died. Gives the failure of the launch that this ends, if there is one.
  virtual Status fail(const Status& fault) = 0;

  // Whether a launch is known to be queued or under way.
  virtual bool is_due() const = 0;
  virtual bool is_over() const = 0;

 protected:
  bool is_retired() const { return retirement_->load(std::memory_order_acquire); }
  void retire() { retirement_->store(true, std::memory_order_release); }

 private:
  Venue venue_;
  std::chrono::steady_clock::time_point queued_at_ = std::chrono::steady_clock::now();
  Retirement retirement_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace weft::device::stream
