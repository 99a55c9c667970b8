#pragma once

#include <memory>
#include <string_view>

#include "coll/team.h"
#include "host/am/service.h"
#include "host/bootstrap/bootstrap.h"
#include "host/engine/job.h"
#include "host/memory/memory_space.h"
#include "host/messaging/messenger.h"
#include "host/observe/tracer.h"
#include "host/rma/service.h"
#include "host/settings/settings.h"

namespace weft::coll {
class Consensus;
}
namespace weft::watch {
struct LastWords;
}
namespace weft::rma {
class Window;
}
namespace weft::stream {
class Scheduler;
}

namespace weft::runtime {

class KernelSupport;

// Such as "0.1.0".
std::string_view version();
// Whether this build can take GPU buffers.
bool built_with_gpu_support();

// What the environment asks for.
struct Configuration {
  // If it `warns`, it reports the variables that it does not know.
  static Result<Configuration> read(bool warns);

  Settings settings;
  coll::Tuning tuning;
};

// One running Weft: the engine, with the transports and memory spaces that this job needs.
class Instance {
 public:
  // The process's one instance, for one more front door. The first call joins the job that the environment
  // names, and is collective over it.
  static Result<std::shared_ptr<Instance>> start();
  // After a start() that has failed, the process keeps its place in the job, so that it can say why before
  // the others take it for dead. This gives that up.
  static void forget_failed_start();
  // One more instance, for a job of its own. It shares nothing with the others, so that it can fail and end
  // alone. Its owner calls join(), which is collective, and neither finalize() nor abandon().
  static std::unique_ptr<Instance> make_apart(const Configuration& configuration,
                                              std::unique_ptr<Bootstrap> bootstrap);
  Status join();
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  // Teams and requests that the caller made go first.
  ~Instance();

  // Once for each start(). The last is collective: it makes progress until every rank has finalized or died,
  // and only destruction may follow.
  Status finalize();
  // Takes the place of finalize() after a failure. If it is the last, the other ranks get no goodbye.
  void abandon();
  bool has_other_doors() const { return doors_ > 1; }
  // From now on any thread of the program may call, through any front door.
  void allow_threads() {
    lane_.allow_threads();
    has_threads_ = true;
  }
  bool has_threads() const { return has_threads_; }
  // Asked by every front door before a call that may wait or make progress.
  Status check_may_block() { return may_plainly_block() ? Status() : find_reason_not_to_block(); }
  bool may_plainly_block() { return !lane_.in_progress() && active_messages_->preparations().empty(); }

  Lane& lane() { return lane_; }
  Messenger& messenger() { return messenger_; }
  rma::Service& rma() { return *rma_; }
  am::Service& active_messages() { return *active_messages_; }
  coll::Team& world() { return *world_; }
  coll::Team& self() { return *self_; }
  // A new team of all ranks. All ranks make theirs in the same order.
  std::unique_ptr<coll::Team> make_world();
  Bootstrap& bootstrap() { return *bootstrap_; }
  // These two are not for an instance that was made apart.
  watch::Watch& watch() { return *watch_; }
  coll::Consensus& consensus() { return *consensus_; }
  // Whether this build takes GPU buffers and this machine has a CUDA driver.
  bool gpu_available() const { return gpu_space_ != nullptr; }

  // Fails unless gpu_available().
  Result<stream::Scheduler*> streams();
  // Waits for the stream-ordered operations on a window, or for all of them.
  void finish_streams(const rma::Window* window = nullptr);

  // For communication from inside kernels. It exists without a GPU too, as any rank can be a target.
  KernelSupport& kernels() { return *kernels_; }
  const Settings& settings() const { return settings_; }

  // Finds the space of a caller's memory.
  Buffer classify(const void* data, std::size_t size_bytes) {
    Buffer buffer = Buffer::host(data, size_bytes);
    if (gpu_space_ != nullptr && size_bytes != 0 && gpu_space_->owns(data)) {
      buffer.space = gpu_space_.get();
    }
    return buffer;
  }

 private:
  Instance(const Configuration& configuration, std::shared_ptr<Bootstrap> bootstrap);
  [[gnu::cold]] Status find_reason_not_to_block();
  static Result<std::shared_ptr<Instance>> create();
  void keep_watch();
  Status start_trace();
  void stop_observing();
  Status close_streams();

  Settings settings_;
  std::shared_ptr<Bootstrap> bootstrap_;
  std::unique_ptr<MemorySpace> gpu_space_;  // outlives the lane, whose transfers lease its memory
  Lane lane_;
  Messenger messenger_;
  std::unique_ptr<am::Service> active_messages_;
  Tracer tracer_{lane_};
  std::unique_ptr<coll::Audit> audit_;
  std::unique_ptr<coll::Consensus> consensus_;
  std::unique_ptr<watch::Watch> watch_;
  Job job_;
  std::unique_ptr<rma::Service> rma_;
  std::unique_ptr<stream::Scheduler> streams_;
  std::shared_ptr<KernelSupport> kernels_;
  coll::TeamResources team_resources_;
  std::unique_ptr<coll::Team> world_;
  std::unique_ptr<coll::Team> self_;
  std::uint64_t teams_made_ = 0;
  int doors_ = 0;
  bool has_threads_ = false;
};

// Ends the job of Instance::start(), also if that has failed. Without one it ends this process.
[[noreturn]] void end_job(const watch::LastWords& words);

}  // namespace weft::runtime
