#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "host/am/service.h"
#include "host/base/intrusive_list.h"
#include "host/rma/window.h"
#include "weft/device/abi.h"

namespace weft::runtime {

class KernelSupport;

// One rank's end of a team whose kernels communicate, for any front door. Calls are made under the lane's
// lock, and all but team(), failure() and fail() may wait.
class KernelEndpoint : public ListNode {
 public:
  struct Options {
    std::uint32_t signal_count = 0;                 // the same in all ranks
    std::chrono::nanoseconds time_limit{};          // of each wait in a kernel; zero for none
    std::uint32_t version = device::abi::kVersion;  // of the program's headers
    // A failure of the caller's own checks. It fails the call in all ranks.
    Status objection;
  };

  struct SignalChange {
    device::abi::Change kind = device::abi::Change::kNone;
    std::uint32_t signal = 0;
    std::uint64_t value = 0;
  };

  // Collective, and fails in all ranks if it fails in one. It is for the calling thread's CUDA context; a
  // rank with none is only a target. No other endpoint has `context`, which stays free for the caller's
  // messages and windows. The support outlives the endpoint.
  static Result<std::unique_ptr<KernelEndpoint>> create(KernelSupport& support,
                                                        std::shared_ptr<const Group> group, ContextId context,
                                                        const Options& options);
  KernelEndpoint(const KernelEndpoint&) = delete;
  KernelEndpoint& operator=(const KernelEndpoint&) = delete;
  // Before free() or finalization, it is a failure of the team. It waits for no other rank.
  ~KernelEndpoint();

  // Collective at the first call for a window, and then fails in all ranks if it fails in one. The window has
  // to end by KernelSupport::free_window() or drop_window(), unless this endpoint ends first.
  Status add_window(rma::Window& window);

  // ---- Handles. A rank that is only a target has none: Code::kUnsupported.

  bool has_handles() const;
  Result<device::abi::TeamHandle> team() const;
  // Of a window that has been added.
  Result<device::abi::WindowHandle> window(const rma::Window& window) const;
  // The handler's number. Its requests are sent on this endpoint's ranks.
  Result<std::uint32_t> add_handler(am::HandlerKey handler);

  // ---- The host's own calls. They check their arguments, and the source is free on return.

  Status put(rma::Window& window, const View& source, const rma::Place& target, const SignalChange& change);
  Status notify(int rank, const SignalChange& change);
  // Waits until those, and all requests that kernels have written so far, have taken effect.
  Status quiet();

  // ---- Failures and the end

  // The team's failure, which then counts as reported.
  Status failure();
  void fail(const Status& cause);
  // Collective, after this rank's kernels have ended. It gives a failure that no call has reported. All later
  // calls are Code::kMisuse.
  Status free();

 private:
  friend class KernelSupport;
  struct Parts;

  explicit KernelEndpoint(std::shared_ptr<Parts> parts);
  Result<std::shared_ptr<Parts>> parts() const;

  // For KernelSupport.
  Status close_window(const rma::Window& window);
  void remove_window(const rma::Window& window);
  void drop_window(const rma::Window& window);
  void start_leaving();
  Status end(bool have_kernels_ended);

  // Null once it has ended. A call that waits keeps a copy, as another thread may end it meanwhile.
  std::shared_ptr<Parts> parts_;
};

}  // namespace weft::runtime
