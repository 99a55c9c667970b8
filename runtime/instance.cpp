#include "runtime/instance.h"

#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "coll/tuning/tuning_file.h"
#include "host/observe/counter_table.h"
#include "host/shm/shm_transport.h"
#include "runtime/gpu_support.h"
#include "runtime/kernels/support.h"
#include "runtime/running.h"
#include "runtime/ucx_module.h"

namespace weft::runtime {
namespace {

bool is_pipe(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISFIFO(facts.st_mode);
}

// A launcher gives a rank a pipe, for which the C library holds output back in blocks: it would come late,
// and be lost if the job is killed.
void write_output_by_lines() {
  const bool is_unbuffered = __fbufsize(stdout) == 1;
  if (is_pipe(STDOUT_FILENO) && !is_unbuffered) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
  }
}

// Hydra kills a job at an abort without reading what is left in its ranks' pipes.
void wait_for_errors_to_be_read() {
  for (int attempt = 0; attempt < 200 && is_pipe(STDERR_FILENO); ++attempt) {
    int unread_bytes = 0;
    if (ioctl(STDERR_FILENO, FIONREAD, &unread_bytes) != 0 || unread_bytes == 0) {
      return;
    }
    usleep(1000);
  }
}

std::optional<am::WindowMemory> find_window(const rma::Service* windows, rma::WindowId id) {
  const std::optional<Buffer> memory = windows != nullptr ? windows->local_memory(id) : std::nullopt;
  if (!memory) {
    return std::nullopt;
  }
  return am::WindowMemory{*memory, windows->pin(id)};
}

// MPI and the native API find each other here.
struct Registry {
  std::mutex mutex;
  std::weak_ptr<Instance> running;
  bool has_started = false;
  std::atomic<bool> has_gpu_support = false;
};

// It is never destroyed, so that exit handlers may call.
Registry* the_registry() {
  static auto* const registry = new Registry;
  return registry;
}

}  // namespace

std::string_view version() {
  return WEFT_VERSION;
}

std::shared_ptr<Instance> instance_with_gpu_support() {
  Registry* const registry = the_registry();
  if (!registry->has_gpu_support) {
    return nullptr;
  }
  const std::lock_guard<std::mutex> held(registry->mutex);
  return registry->running.lock();
}

Result<std::shared_ptr<Instance>> Instance::start() {
  Registry* const registry = the_registry();
  const std::lock_guard<std::mutex> held(registry->mutex);
  std::shared_ptr<Instance> instance = registry->running.lock();
  const bool is_first = !registry->has_started;
  if (is_first) {
    Result<std::unique_ptr<Instance>> created = create();
    WEFT_TRY(created.status());
    instance = std::move(*created);
    registry->running = instance;
    registry->has_started = true;
    registry->has_gpu_support = instance->gpu_available();
  }
  if (instance != nullptr) {
    const LaneGuard guard(instance->lane_);
    if (is_first || instance->doors_ != 0) {
      ++instance->doors_;
      if (instance->settings_.service_thread == Settings::kServiceOn) {
        instance->lane_.need_service_thread();
      }
      return instance;
    }
  }
  return error(Code::kMisuse, "this process has left its job, and cannot join it again");
}

Result<Configuration> Configuration::read(bool warns) {
  std::vector<std::string> warnings;
  Result<Settings> settings = read_settings(environ, warnings);
  if (warns) {
    for (const std::string& warning : warnings) {
      report(warning);
    }
  }
  WEFT_TRY(settings.status());
  Result<coll::Tuning> tuning = coll::load_tuning(*settings);
  WEFT_TRY(tuning.status());
  settings->tuning_digest = tuning->digest();
  return Configuration{std::move(*settings), std::move(*tuning)};
}

std::unique_ptr<Instance> Instance::make_apart(const Configuration& configuration,
                                               std::unique_ptr<Bootstrap> bootstrap) {
  return std::unique_ptr<Instance>(new Instance(configuration, std::move(bootstrap)));
}

Result<std::unique_ptr<Instance>> Instance::create() {
  Result<std::unique_ptr<Bootstrap>> bootstrap = open_bootstrap();
  WEFT_TRY(bootstrap.status());
  Result<Configuration> configuration = Configuration::read((*bootstrap)->rank() == 0);
  WEFT_TRY(configuration.status());
  if ((*bootstrap)->size() > 1) {
    write_output_by_lines();
  }

  std::unique_ptr<Instance> instance(new Instance(*configuration, std::move(*bootstrap)));
  if (instance->settings_.counters != 0) {
    instance->lane_.observer().turn_on();  // a faster rank's first messages may come while this one joins
  }
  WEFT_TRY(instance->join());
  if (instance->gpu_space_ != nullptr) {
    instance->gpu_space_->adopt_current_context();
  }
  WEFT_TRY(instance->start_trace());
  return instance;
}

Instance::Instance(const Configuration& configuration, std::unique_ptr<Bootstrap> bootstrap)
    : settings_(configuration.settings),
      bootstrap_(std::move(bootstrap)),
      lane_(process_id(bootstrap_->job_name(), bootstrap_->rank())),
      messenger_(lane_, settings_),
      active_messages_(std::make_unique<am::Service>(
          lane_, static_cast<unsigned>(settings_.am_credits),
          [this](std::uint64_t window) { return find_window(rma_.get(), rma::WindowId{window}); })),
      team_resources_{.messenger = messenger_, .settings = settings_, .tuning = configuration.tuning} {}

Instance::~Instance() {
  lane_.stop_service_thread();
}

Status Instance::join() {
  const ProcessId self = lane_.peers()[PeerTable::self()].process;
  const auto open_shared_memory = [&]() -> Result<std::unique_ptr<Transport>> {
    Result<std::unique_ptr<shm::ShmTransport>> transport = shm::ShmTransport::open(lane_, self, settings_);
    WEFT_TRY(transport.status());
    team_resources_.neighbourhood = &(*transport)->neighbourhood();
    return std::unique_ptr<Transport>(std::move(*transport));
  };
  const auto open_ucx = [&](bool on_one_machine) {
    return open_ucx_transport(lane_, self, on_one_machine ? ucx::Reach::kThisMachine : ucx::Reach::kAnywhere,
                              settings_);
  };
  Result<Job> job = join_job(messenger_, *bootstrap_, settings_, {open_shared_memory, open_ucx});
  WEFT_TRY(job.status());
  job_ = *job;
  rma_ = std::make_unique<rma::Service>(messenger_, team_resources_.neighbourhood);

  GpuSupport gpu = open_gpu_support(settings_, lane_);
  gpu_space_ = std::move(gpu.space);
  streams_ = std::move(gpu.streams);
  kernels_ = std::make_shared<KernelSupport>(messenger_, *active_messages_, *rma_, settings_,
                                             std::move(gpu.kernels));
  team_resources_.make_resident = std::move(gpu.make_resident);
  team_resources_.make_stream_collectives = std::move(gpu.make_stream_collectives);

  world_ = make_world();
  self_ = std::make_unique<coll::Team>(team_resources_,
                                       std::make_shared<const Group>(std::vector{PeerTable::self()}),
                                       derive(job_.channel.context, teams_made_++));
  return {};
}

std::unique_ptr<coll::Team> Instance::make_world() {
  return std::make_unique<coll::Team>(team_resources_, job_.group,
                                      derive(job_.channel.context, teams_made_++));
}

Result<stream::Scheduler*> Instance::streams() {
  if (streams_ == nullptr) {
    return error(Code::kUnsupported,
                 "stream-ordered calls need a CUDA driver, and Weft's GPU support built and on");
  }
  return streams_.get();
}

void Instance::finish_streams(const rma::Window* window) {
  if (streams_ != nullptr) {
    streams_->finish(window);
  }
}

Status Instance::close_streams() {
  return streams_ != nullptr ? streams_->close() : Status();
}

void Instance::abandon() {
  if (--doors_ == 0) {
    std::ignore = kernels_->close();
    std::ignore = close_streams();
    lane_.stop_service_thread();
  }
}

Status Instance::start_trace() {
  const LaneGuard guard(lane_);
  const auto capacity_events = static_cast<std::size_t>(settings_.trace_events);
  return settings_.trace.empty() ? Status() : tracer_.start(*job_.group, settings_.trace, capacity_events);
}

void Instance::stop_observing() {
  tracer_.stop();
  if (settings_.counters != 0) {
    report(counter_table(job_.channel.rank, counter_rows(*lane_.observer().recorder(), *job_.group)));
  }
}

Status Instance::finalize() {
  const LaneGuard guard(lane_);
  if (--doors_ != 0) {
    return {};
  }
  finish_streams();
  kernels_->start_leaving();
  Status unreported = close_streams();
  Status undelivered = active_messages_->close();
  rma_->close();
  stop_observing();
  const Status left = leave_job(messenger_, job_);
  // Only now, as the other ranks' kernels could reach this one until they finalized.
  Status of_kernels = kernels_->close();
  WEFT_TRY(left);
  // After the goodbye, so that a rank that still waits for this one gets its error.
  if (const Status traced = tracer_.finish(); !traced.ok()) {
    report(traced.message());  // the job's own results stand
  }
  WEFT_TRY(bootstrap_->finalize());
  WEFT_TRY(of_kernels);
  return unreported.ok() ? undelivered : unreported;
}

Status Instance::find_reason_not_to_block() {
  if (lane_.in_progress()) {
    return error(Code::kMisuse, "this call may block, which is not allowed in a handler or a callback");
  }
  return active_messages_->preparations().check_none_here();
}

void Instance::abort(int exit_code) {
  std::fflush(nullptr);
  wait_for_errors_to_be_read();
  bootstrap_->abort(exit_code);
  // A shell sees only the low byte, in which a failure must not look like success.
  _exit(exit_code != 0 && exit_code % 256 == 0 ? 1 : exit_code);
}

}  // namespace weft::runtime
