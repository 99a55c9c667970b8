#pragma once

#include <memory>

#include "device/stream/mover.h"
#include "device/stream/stream_name.h"
#include "device/stream/submission.h"
#include "host/stream/scheduler.h"

namespace weft::device::stream {

using weft::stream::Api;
using weft::stream::Handle;
using weft::stream::Work;

// One call that is queued on a stream, or captured in a graph. It does its work at each launch of its kernel.
class Operation {
 public:
  struct Call {
    StreamName stream;
    Api api = Api::kNative;
    std::unique_ptr<Work> work;
    std::vector<View*> gpu_views;  // among the work's
    std::optional<Share> source_share;
    bool is_captured = false;
  };

  // The station has room.
  Operation(Station& station, Call call);

  const Call& call() const { return call_; }
  StreamName& stream() { return call_.stream; }
  const Mover& mover() const { return mover_; }
  const Retirement& retirement() const { return retirement_; }

  // True if anything happened. A failure of the work is put in `failure` before the stream goes on.
  bool advance(Status& failure);
  // For when the context has died. Gives the failure of the launch that this ends, if there is one.
  Status fail(const Status& fault);

  // Whether a launch is known to be queued or under way.
  bool is_due() const { return phase_ != Phase::kAwaitingKernel || !(call_.is_captured || is_retired()); }
  bool is_over() const { return phase_ == Phase::kAwaitingKernel && is_retired(); }

 private:
  enum class Phase : std::uint8_t { kAwaitingKernel, kWorking, kDismissing };

  bool is_retired() const { return retirement_->load(std::memory_order_acquire); }
  void retire() { retirement_->store(true, std::memory_order_release); }

  Mover mover_;
  Call call_;
  Retirement retirement_ = std::make_shared<std::atomic<bool>>(false);
  Phase phase_ = Phase::kAwaitingKernel;
};

}  // namespace weft::device::stream
