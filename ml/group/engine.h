#pragma once

#include "ml/group/communicator.h"
#include "ml/group/host_collectives.h"
#include "ml/group/host_transfers.h"
#include "ml/group/stream_calls.h"
#include "runtime/instance.h"

namespace weft::ml {

constexpr std::string_view kHasDestroyed = "has destroyed the group";

// All that a Communicator runs on. It is a job of its own, with connections of its own: to cut those is the
// one way to end every transfer without the help of a peer that may be stuck, and it must not harm other
// groups.
class Engine {
 public:
  static Result<std::shared_ptr<Engine>> open(Rendezvous& rendezvous, const Communicator::Options& options);
  Engine(std::unique_ptr<runtime::Instance> instance, const Communicator::Options& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // Of one that is_spent(). If it has used a GPU, this may wait for all kernels there.
  ~Engine();

  Watchdog& watchdog() { return watchdog_; }
  HostCollectives& host_collectives() { return *host_collectives_; }
  HostTransfers& host_transfers() { return *host_transfers_; }
  StreamCalls& stream_calls() { return *stream_calls_; }

  Status close();
  // `parting` is what the others say of this rank, if they still wait for it.
  void abort(std::string_view parting);
  bool has_closed_in_order() const { return has_closed_in_order_; }

  // Whether no call is under way or queued, not counting graphs and transfers in host memory.
  bool is_at_rest();
  bool has_sends();
  bool has_callbacks() const { return !helpers_.are_idle(); }
  // Whether it has ended, and no call is left, not even in a graph.
  bool is_spent();

 private:
  Status join(const Communicator::Options& options);

  std::unique_ptr<runtime::Instance> instance_;
  Watchdog watchdog_;
  std::optional<HostCollectives> host_collectives_;
  std::optional<HostTransfers> host_transfers_;
  std::optional<StreamCalls> stream_calls_;
  std::atomic<bool> has_closed_in_order_ = false;
  Helpers helpers_;  // its threads end before all else
};

}  // namespace weft::ml
