#pragma once

#include <mutex>

#include "ml/group/agreement.h"
#include "ml/group/gpu_aid.h"
#include "ml/group/transfer_order.h"
#include "runtime/instance.h"

namespace weft::ml {

// A group's calls on GPU streams.
class StreamCalls {
 public:
  // Collective. The caller holds the lane's lock.
  StreamCalls(runtime::Instance& instance, Watchdog& watchdog);
  StreamCalls(const StreamCalls&) = delete;
  StreamCalls& operator=(const StreamCalls&) = delete;
  // It is idle.
  ~StreamCalls();

  // ---- Those of a Communicator

  Status use_gpu(int ordinal);
  Status connect();
  Status enqueue(const Call& call, void* stream);
  Status enqueue(std::span<const Transfer> transfers, void* stream);
  Result<void*> fork(std::span<void* const> streams);
  Status join(std::span<void* const> streams);
  // A barrier runs on the host, but has a place among the streams' collectives, once there are any.
  void note_barriers(std::span<const Call> host_calls);
  bool uses_gpu() const { return uses_gpu_; }

  // ---- The caller holds the lane's lock.

  bool has_queued_work() const;
  // Not even a graph holds a call.
  bool is_idle() const;
  void wait_for_all();
  // From now on a graph's launches pass the group's calls by.
  void close();

 private:
  Status on_gpu(FunctionRef<Status()> calls);
  Status in_engine(std::string_view what, FunctionRef<Status()> calls);
  Status fail_group_unless_ok(const Status& outcome);
  Status enqueue_audited(const Call& call, void* stream);
  Status enqueue_from(const Call& call, Memory input, void* stream);

  runtime::Instance& instance_;
  Watchdog& watchdog_;
  std::unique_ptr<coll::Team> team_;  // its calls are in no order with those on host memory
  StreamAudit audit_;
  TransferOrder order_;
  stream::Scheduler* scheduler_ = nullptr;

  std::mutex mutex_;  // keeps the steps of one call together, and comes before the lane's lock
  std::unique_ptr<GpuAid> aid_;
  int ordinal_ = 0;
  std::atomic<bool> uses_gpu_ = false;
  std::atomic<bool> has_collectives_ = false;
};

}  // namespace weft::ml
