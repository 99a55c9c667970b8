#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <span>

#include "coll/nccl/library.h"
#include "coll/nccl/translation.h"
#include "device/context.h"

namespace weft::coll::nccl {

// One rank's end of a communicator of NCCL's. Any thread may call it.
//
// Making, aborting and destroying one can each take any time, and NCCL tells of a failure only when asked. So
// a thread of its own does all that, in attend(). It is non-blocking, as only then may it be aborted while
// it waits for a rank that has died.
class Communicator {
 public:
  struct Seat {
    UniqueId id;
    int rank = 0;
    int ranks = 1;
    int most_blocks = 1;
  };

  enum class Ending : std::uint8_t {
    kNone,
    kDestroy,
    kAbandon,  // NCCL would wait until the program has destroyed its graphs
  };

  Communicator(Library library, const Seat& seat) : library_(std::move(library)), seat_(seat) {}

  // The whole life, on a thread that has nothing else to do.
  void attend(const device::Context& context);

  // ---- These never wait, and make no call of NCCL's.

  bool is_ready() const { return is_ready_.load(std::memory_order_acquire); }
  bool has_failed() const { return has_failed_.load(std::memory_order_acquire); }
  // The first one.
  Status failure() const;
  // Has it aborted, which ends its kernels.
  void fail(const Status& failure);
  // Only the first call counts, and gives true.
  bool end(Ending ending);
  // Nothing uses it any more.
  void retire() { is_retired_.store(true, std::memory_order_release); }
  bool is_retired() const { return is_retired_.load(std::memory_order_acquire); }

  // Returns when the steps are on the stream, for which NCCL may need the other ranks to call too. Any
  // failure is the communicator's.
  void launch(std::span<const Step> steps, CUstream stream);

 private:
  Status join(const device::Context& context);
  Ending watch();
  Status queue(std::span<const Step> steps, CUstream stream);
  Outcome queue(const Step& step, CUstream stream) const;
  Status settle(std::string_view function);
  Outcome async_outcome() const;

  const Library library_;
  const Seat seat_;

  std::mutex calls_;  // NCCL allows one thread at a time
  Handle handle_ = nullptr;

  mutable std::mutex news_;
  std::condition_variable has_news_;
  Status failure_;
  Ending ending_ = Ending::kNone;
  bool is_over_ = false;
  std::atomic<bool> has_failed_ = false;
  std::atomic<bool> is_ready_ = false;
  std::atomic<bool> is_retired_ = false;
};

}  // namespace weft::coll::nccl
