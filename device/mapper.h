#pragma once

#include <chrono>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include "device/context.h"

namespace weft::device {

using Mapping = std::unique_ptr<Owned<CUdeviceptr>>;

// Opens and closes IPC mappings on a thread of its own. Either call may wait for the program's kernels, and
// one of those may be waiting for the very message that needs the mapping. While a close waits, so do the
// CUDA calls of all other threads. One that began by itself could meet any kernel, so they run only in
// close_now().
class Mapper {
 public:
  Mapper() = default;
  Mapper(const Mapper&) = delete;
  Mapper& operator=(const Mapper&) = delete;
  // Waits for all that was asked.
  ~Mapper();

  // Lets go of another mapping that was opened too late.
  void prepare_to_open(const Context& context, const CUipcMemHandle& handle);
  // Gives up with Code::kOutOfResources if the thread is held up. Asking again later may find it open.
  Result<Mapping> open(const Context& context, const CUipcMemHandle& handle);
  // At the next close_now().
  void close(Mapping mapping) { dispose(std::move(mapping)); }
  // The same for anything else whose destructor may wait.
  void dispose(std::shared_ptr<void> garbage);
  // Returns when all are closed, or the thread is held up. It does nothing while closing is postponed.
  void close_now();
  bool has_closes_left();

  // For as long as kernels of Weft's may be waiting for the host.
  void postpone_closing(bool is_postponed);

 private:
  using Clock = std::chrono::steady_clock;

  struct Job {
    const Context* context = nullptr;  // null to close
    CUipcMemHandle handle{};
    Mapping mapping;
    std::shared_ptr<void> garbage;
    Status status;
    bool is_done = false;

    bool closes() const { return context == nullptr; }
    bool opens(const Context& wanted_in, const CUipcMemHandle& wanted) const {
      return context == &wanted_in && std::memcmp(&handle, &wanted, sizeof(handle)) == 0;
    }
  };

  enum class Activity : std::uint8_t { kNone, kOpening, kClosing };
  using Jobs = std::deque<std::shared_ptr<Job>>;

  Status start();
  Jobs::iterator next_job();
  void give_up();
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  Jobs jobs_;
  std::shared_ptr<Job> late_;  // an opening that had begun when its caller gave up
  Activity activity_ = Activity::kNone;
  bool has_explained_ = false;
  bool is_held_up_ = false;  // until the job that it is at has ended
  bool is_closing_postponed_ = false;
  bool may_close_ = false;
  std::uint64_t jobs_done_ = 0;
  bool is_stopping_ = false;
  std::thread thread_;
};

}  // namespace weft::device
