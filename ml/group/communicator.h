#pragma once

#include <atomic>
#include <memory>

#include "ml/group/call.h"
#include "ml/group/rendezvous.h"

namespace weft::ml {

class Engine;
class Pending;

// One rank of a PyTorch process group or an NCCL communicator. Any thread may call at any time. In a forked
// child every call fails, and none affects the parent.
//
// When a rank fails in a collective, the whole communicator fails, in all ranks and with the same cause. Only
// a disagreement on a call with host memory leaves it usable.
class Communicator {
 public:
  struct Options {
    int rank = 0;
    std::vector<int> names;                                 // the number by which the program knows each rank
    Timeout timeout{};                                      // for the set-up, and for calls on streams
    std::shared_ptr<const std::atomic<bool>> is_cancelled;  // ends the set-up
  };
  using Ticket = std::shared_ptr<Pending>;

  // Collective.
  static Result<std::shared_ptr<Communicator>> open(Rendezvous& rendezvous, const Options& options);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  // Aborts it, unless it has ended.
  ~Communicator();

  // ---- Host memory. Collectives run in the order of their calls, and stop at the first that fails.

  Status run(std::span<const Call> calls, Timeout timeout);
  // Unless these fail, `on_done` is called once, on any thread, perhaps before they return.
  Result<Ticket> start(std::vector<Call> calls, Timeout timeout, OnDone on_done);
  Result<Ticket> start(const Transfer& transfer, OnDone on_done);
  // Lends this thread to the call, which saves two changes of thread. It returns when the call has ended, or
  // another thread is seeing to it. A transfer has a timeout only here.
  Status attend(const Ticket& ticket, Timeout timeout);

  // ---- Streams of one GPU's primary context. A failure lets a stream go on, and shows in failure().

  // Before the other calls. The first sets Weft up there, which may wait for running kernels.
  Status use_gpu(int ordinal);
  // Collective. Without it the first collective waits for the other ranks.
  Status connect_gpus();
  Status enqueue(const Call& call, void* stream);
  // They start together.
  Status enqueue(std::span<const Transfer> transfers, void* stream);
  // A stream of the communicator's own, which waits for these. join() makes them wait for it.
  Result<void*> fork(std::span<void* const> streams);
  Status join(std::span<void* const> streams);

  // ---- Failures and ends. None waits for another rank to end.

  // It does not wait. An orderly end is none.
  Status failure();
  Timeout timeout() const;
  void set_timeout(Timeout timeout);
  // Waits for all calls but receives into host memory, and gives failure().
  Status close();
  // Ends all calls in bounded time, and waits for no GPU.
  void abort();

 private:
  explicit Communicator(std::shared_ptr<Engine> engine);
  Status check_process() const;

  std::shared_ptr<Engine> engine_;
  int process_;
};

// For a process that is exiting. Its communicators get so long to finish their calls, and then say goodbye.
void leave_all_communicators(Timeout patience);

}  // namespace weft::ml
