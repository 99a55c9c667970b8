#pragma once

#include <list>
#include <map>
#include <memory>

#include "device/stream/failure_log.h"
#include "device/stream/host_operation.h"
#include "device/stream/kernel_operation.h"
#include "device/stream/seat.h"
#include "host/settings/settings.h"

namespace weft::device::stream {

// Stream-ordered operations on CUDA's streams. It costs nothing until it is used, and is among the lane's
// tasks while it has operations. The lane and the space outlive it.
class CudaScheduler final : public weft::stream::Scheduler, private Task {
 public:
  CudaScheduler(Lane& lane, CudaSpace& space, const Settings& settings)
      : lane_(lane), space_(space), settings_(settings) {}
  CudaScheduler(const CudaScheduler&) = delete;
  CudaScheduler& operator=(const CudaScheduler&) = delete;
  ~CudaScheduler() override { std::ignore = close(); }

  Status prepare(Handle stream) override;
  Status enqueue(Handle stream, std::unique_ptr<Work> work, Api api) override;
  Status take_failure(Handle stream) override;
  Status take_any_failure() override;
  std::optional<std::string> find_due(std::chrono::steady_clock::time_point queued_by) override;
  bool is_idle() override;
  void finish(const rma::Window* window) override;
  void finish(Api api) override;
  Status close() override;
  void release() override;

  // ---- enqueue() in parts, for a call that has several operations, or is the GPU's own work

  // Fails with what take_failure() would have given.
  Result<Venue> find_venue(Handle stream, Api api);
  // False for data on the host. Fails for data that the venue's kernels cannot reach.
  Result<bool> is_on_gpu(const Venue& venue, const View& view);
  // Fails if graphs leave no room for so many operations at once.
  Status check_room(const Venue& venue, std::size_t operations);
  // Both queue nothing if they fail.
  Status enqueue_at(const Venue& venue, std::unique_ptr<Work> work);
  Status launch_at(const Venue& venue, std::shared_ptr<KernelWork> work);
  // A stream of Weft's, for work that overlaps with the venue's and reports its failures there. The caller
  // orders the two, and so joins it to a capture.
  Result<Venue> venue_beside(const Venue& venue);
  // The end of what is queued so far.
  Result<std::shared_ptr<Turn>> mark(const Venue& venue);
  Status hold_back(const Venue& venue, const Turn& turn);

  // ---- A blocking collective's share of the cap

  bool has_seat(const Context& context, int blocks) const;
  // Leaves `seat` empty if there is none.
  void try_to_seat(std::optional<Seat>& seat, const Context& context, int blocks);

  // A driver call may block behind a waiting kernel, which the service thread needs the lock to end.
  template <class Calls>
  auto unlocked(Calls calls) {
    const LaneLock::Pause pause(lane_.lock());
    return calls();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Filter = FunctionRef<bool(const Operation&)>;

  Result<Station*> find_station(Handle stream);
  Result<Station*> open_station(CUcontext handle);
  Status find_gpu_views(const Venue& venue, HostOperation::Call& call);
  template <class Operations>
  Status wait_for_room(const Station& station, const Operations& rivals, FunctionRef<bool()> has_room);
  int most_blocks(const Context& context) const;
  StreamName identify(Handle stream);
  void fail_operations_of_dead_contexts();
  void wait_for(Filter counts);
  void wait_for_graphs(Filter counts);

  bool advance() override;
  template <class Operations>
  bool advance_all(Operations& operations);
  void adjust_closing();
  void postpone_closing(bool is_postponed);
  void close_forgotten_mappings(Handle stream);
  void adjust_polling();

  void for_each_operation(FunctionRef<void(Operation&)> visit);
  bool has_operation(Filter matches) const;

  Lane& lane_;
  CudaSpace& space_;
  const Settings& settings_;
  std::list<std::unique_ptr<Station>> stations_;  // newest first; none is ever removed
  // One for each of the program's, so that none holds up another.
  std::map<std::tuple<const Station*, CUstream, std::thread::id>, Owned<CUstream>> side_streams_;
  std::list<HostOperation> host_operations_;
  std::list<KernelOperation> kernel_operations_;
  Seat::List seats_;
  Clock::time_point next_look_at_kernels_;
  std::chrono::nanoseconds sleep_limit_ = Lane::kNoSleepLimit;
  FailureLog failures_;
  bool postpones_closing_ = false;
  bool is_closed_ = false;
};

}  // namespace weft::device::stream
