#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "device/endpoint/kernel_module.h"

namespace weft::device::endpoint {

// A thread that launches the executor for the orders that no waiting kernel takes, and that watches the
// context. It holds no lock of the lane, so a launch that waits behind the program's kernels stalls nothing.
class Launcher {
 public:
  Launcher(const KernelModule& module, abi::Board& board, abi::Endpoint* endpoint)
      : module_(module), context_(module.context()), board_(board), endpoint_(endpoint) {}
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  // Waits for the thread and for its kernel.
  ~Launcher();

  // The context is current.
  Status start();
  // It launches no more. This does not wait.
  void stop();

  // These two never wait for the driver.
  void wake();
  Status failure() const { return has_failed_.load(std::memory_order_acquire) ? failure_ : Status(); }

 private:
  Status run();
  void sleep_until_woken();
  Status execute();
  abi::u64 published() const;
  abi::u64 executed() const;

  const KernelModule& module_;
  const Context& context_;
  abi::Board& board_;
  abi::Endpoint* endpoint_;
  Owned<CUstream> stream_;

  std::mutex mutex_;
  std::condition_variable woken_;
  std::atomic<bool> is_asleep_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_failed_ = false;  // releases `failure_`
  Status failure_;
  std::thread thread_;
};

// Whether a stream is idle. It fails if the context has gone, or a kernel has faulted in it.
Result<bool> query_stream(const Context& context, CUstream stream);

}  // namespace weft::device::endpoint
