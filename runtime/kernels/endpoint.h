#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "host/am/service.h"
#include "host/rma/window.h"
#include "weft/device/abi.h"

namespace weft::device::endpoint {
class GpuSide;
struct Way;
}  // namespace weft::device::endpoint
namespace weft::proxy {
class Member;
}

namespace weft::runtime {

class Agreement;
class KernelSupport;

// One rank's end of a team whose kernels communicate, for any front door. Calls are made under the lane's
// lock, and all but failure(), abort() and those about handles may wait.
class KernelEndpoint {
 public:
  static constexpr std::uint32_t kMostWindows =
      0xffff;  // besides the scratch; a request has 16 bits for them

  struct Options {
    std::uint32_t signal_count = 0;                 // the same in all ranks
    std::chrono::nanoseconds time_limit{};          // of each wait in a kernel; zero for none
    std::uint32_t version = device::abi::kVersion;  // of the program's headers
    bool needs_context = false;                     // refuses to be only a target
    // A failure of the caller's own checks. It fails the call in all ranks.
    Status objection;
  };

  // What one rank can check by itself.
  static Status check(const Options& options);

  struct SignalChange {
    device::abi::Change kind = device::abi::Change::kNone;
    std::uint32_t signal = 0;
    std::uint64_t value = 0;
  };

  // Collective, and fails in all ranks if it fails in one. It is for the calling thread's CUDA context; a
  // rank with none is only a target. No other endpoint has `context`, which stays free for the caller's
  // messages and windows. The support outlives the endpoint.
  static Result<std::shared_ptr<KernelEndpoint>> create(KernelSupport& support,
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

  bool has_handles() const { return gpu_ != nullptr; }
  Result<device::abi::TeamHandle> team() const;
  // Of a window that has been added.
  Result<device::abi::WindowHandle> window(const rma::Window& window) const;
  // The handler's number. Its requests are sent on this endpoint's ranks.
  Result<std::uint32_t> add_handler(am::HandlerKey handler, am::Kind kind);

  // ---- The host's own calls. They check their arguments, and the source is free on return.

  // For put()'s source. Unlike the usual way, it does not wait for a kernel in the default stream. None if
  // the rank has no GPU.
  std::optional<Buffer> classify(Bytes memory) const;
  Status put(rma::Window& window, const View& source, const rma::Place& target, const SignalChange& change);
  Status notify(int rank, const SignalChange& change);
  // Waits until those, and all requests that kernels have written so far, have taken effect.
  Status quiet();

  // ---- Failures and the end

  // The team's failure, which then counts as reported.
  Status failure();
  // Makes a failure of the team. It fails itself only after free().
  Status abort(std::string_view reason);
  // Collective, after this rank's kernels have ended. It gives a failure that failure() has not. All later
  // calls are Code::kMisuse.
  Status free();

 private:
  friend class KernelSupport;
  class Call;
  struct Wish;

  struct Added {
    std::uint32_t number = 0;
    const device::abi::Region* regions = nullptr;
  };

  KernelEndpoint(KernelSupport& support, std::shared_ptr<const Group> group, ContextId context);
  int rank() const { return channel_.rank; }
  Lane& lane() const;

  // ---- Set-up (endpoint_setup.cpp)

  Status set_up(const Options& options);
  Status open_gpu(const Options& options);
  std::vector<int> find_neighbours() const;
  Result<std::vector<device::endpoint::Way>> try_ways(Agreement& agreement, const std::vector<Wish>& wishes,
                                                      const std::vector<int>& neighbours);
  Status join(const std::vector<device::endpoint::Way>& ways);

  // ---- Windows (endpoint_windows.cpp)

  Status check_window(const rma::Window& window) const;
  std::uint32_t take_window_number();
  // From which size a kernel's transfer is left to the network's RMA. It waits for the other ranks' keys.
  std::uint32_t find_least_reference_bytes(rma::Window& window) const;
  Result<Added> find(const rma::Window& window) const;
  // The steps before and after rma::Window::free().
  void close_window(const rma::Window& window);
  void remove_window(const rma::Window& window, const Status& freed);
  void drop_window(const rma::Window& window);

  // ---- Checks and the end (endpoint.cpp)

  Status check_is_open() const;
  Status check_has_handles() const;
  Status check_target(int target, const SignalChange& change) const;
  void start_leaving();
  // Waits for no rank, and gives an unreported failure.
  Status close();

  KernelSupport& support_;
  std::shared_ptr<const Group> group_;
  Channel channel_;
  std::uint32_t signal_count_ = 0;
  std::vector<bool> has_gpu_;  // by rank
  bool has_neighbours_ = false;

  std::unique_ptr<device::endpoint::GpuSide> gpu_;
  std::unique_ptr<proxy::Member> member_;
  std::map<rma::WindowId, Added> windows_;
  std::uint32_t last_window_number_ = 0;

  int calls_ = 0;  // that are waiting, and need the member and the GPU
  bool is_open_ = false;
  bool has_reported_ = false;
};

// Keeps other threads from ending the endpoint.
class KernelEndpoint::Call {
 public:
  explicit Call(KernelEndpoint& endpoint) : calls_(++endpoint.calls_) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --calls_; }

 private:
  int& calls_;
};

}  // namespace weft::runtime
