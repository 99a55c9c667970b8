#include "runtime/instance.h"

#include <stdio_ext.h>
#include <unistd.h>

#include <cstdio>
#include <mutex>

#include "coll/audit/audit.h"
#include "coll/consensus.h"
#include "coll/tuning/tuning_file.h"
#include "host/base/system.h"
#include "host/join/joined_bootstrap.h"
#include "host/observe/counter_table.h"
#include "host/shm/shm_transport.h"
#include "host/watch/last_words.h"
#include "host/watch/watch.h"
#include "runtime/gpu_support.h"
#include "runtime/kernels/support.h"
#include "runtime/running.h"
#include "runtime/ucx_module.h"

namespace weft::runtime {
namespace {

// A launcher gives a rank a pipe, for which the C library holds output back in blocks: it would come late,
// and be lost if the job is killed.
void write_output_by_lines() {
  const bool is_unbuffered = __fbufsize(stdout) == 1;
  if (is_pipe(STDOUT_FILENO) && !is_unbuffered) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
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
  // For end_job(), from the first step of the start-up until the launcher has been left.
  std::shared_ptr<Bootstrap> bootstrap;
  watch::Watch* watch = nullptr;
  std::shared_ptr<Instance> starting;
  bool has_failed_to_start = false;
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
    Result<std::shared_ptr<Instance>> created = create();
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

Result<std::shared_ptr<Instance>> Instance::create() {
  std::shared_ptr<Bootstrap>& bootstrap = the_registry()->bootstrap;
  if (the_registry()->has_failed_to_start) {
    return error(Code::kMisuse, "this process has failed to join its job, and cannot try again");
  }
  the_registry()->starting = nullptr;
  Result<std::unique_ptr<Bootstrap>> launcher = open_bootstrap();
  WEFT_TRY(launcher.status());
  bootstrap = std::move(*launcher);
  the_registry()->has_failed_to_start = bootstrap->size() > 1;
  Result<Configuration> configuration = Configuration::read(bootstrap->rank() == 0);
  WEFT_TRY(configuration.status());
  bootstrap->limit_waits(std::chrono::seconds(configuration->settings.timeout_s));
  if (!configuration->settings.join.empty()) {
    unsetenv("WEFT_JOIN");  // a program that this rank starts is no client
    Result<std::shared_ptr<Bootstrap>> joined = joining::join_clients(bootstrap, configuration->settings);
    WEFT_TRY(joined.status());
    bootstrap = *joined;
  }
  if (bootstrap->size() > 1) {
    write_output_by_lines();
  }

  std::shared_ptr<Instance>& instance = the_registry()->starting;
  instance.reset(new Instance(*configuration, bootstrap));
  instance->keep_watch();
  if (instance->settings_.counters != 0) {
    instance->lane_.observer().turn_on();  // a faster rank's first messages may come while this one joins
  }
  WEFT_TRY(instance->join());
  if (instance->gpu_space_ != nullptr) {
    instance->gpu_space_->adopt_current_context();
  }
  WEFT_TRY(instance->start_trace());
  the_registry()->has_failed_to_start = false;
  return std::exchange(instance, nullptr);
}

void Instance::forget_failed_start() {
  const std::lock_guard<std::mutex> held(the_registry()->mutex);
  if (!the_registry()->has_started) {
    the_registry()->starting = nullptr;
    the_registry()->bootstrap = nullptr;
  }
}

void Instance::keep_watch() {
  audit_ = std::make_unique<coll::Audit>(messenger_, settings_);
  consensus_ = std::make_unique<coll::Consensus>(lane_);
  watch_ = std::make_unique<watch::Watch>(lane_, *bootstrap_, settings_);
  watch_->on_revoked = [this](std::uint64_t key, const Status& cause) { audit_->revoke(key, cause); };
  team_resources_.audit = audit_.get();
  team_resources_.watch = the_registry()->watch = watch_.get();
}

Instance::Instance(const Configuration& configuration, std::shared_ptr<Bootstrap> bootstrap)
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
  if (watch_ != nullptr) {
    audit_->close();
    the_registry()->watch = nullptr;
  }
}

Status Instance::join() {
  const ProcessId self = lane_.peers()[PeerTable::self()].process;
  const auto open_shared_memory = [&]() -> Result<std::unique_ptr<Transport>> {
    Result<std::unique_ptr<shm::ShmTransport>> transport = shm::ShmTransport::open(lane_, self, settings_);
    WEFT_TRY(transport.status());
    team_resources_.neighbourhood = &(*transport)->neighbourhood();
    return std::unique_ptr<Transport>(std::move(*transport));
  };
  const auto open_ucx = [this, self](bool on_one_machine) {
    return open_ucx_transport(lane_, self, on_one_machine ? ucx::Reach::kThisMachine : ucx::Reach::kAnywhere,
                              settings_);
  };
  Result<Job> job =
      join_job(messenger_, *bootstrap_, settings_, {open_shared_memory, open_ucx}, watch_.get());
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
    the_registry()->bootstrap = nullptr;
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
  audit_->close();
  consensus_->close();
  const Status left = leave_job(messenger_, job_, watch_.get());
  // Only now, as the other ranks' kernels could reach this one until they finalized.
  Status of_kernels = kernels_->close();
  WEFT_TRY(left);
  // After the goodbye, so that a rank that still waits for this one gets its error.
  if (const Status traced = tracer_.finish(); !traced.ok()) {
    report(traced.message());  // the job's own results stand
  }
  watch_->sentinel()->say_bye();
  if (!bootstrap_->launcher().is_mpiexec()) {
    the_registry()->bootstrap = nullptr;  // no other launcher listens any longer
  }
  WEFT_TRY(bootstrap_->finalize());
  WEFT_TRY(audit_->find_unreported());
  WEFT_TRY(of_kernels);
  return unreported.ok() ? undelivered : unreported;
}

Status Instance::find_reason_not_to_block() {
  if (lane_.in_progress()) {
    return error(Code::kMisuse, "this call may block, which is not allowed in a handler or a callback");
  }
  return active_messages_->preparations().check_none_here();
}

void end_job(const watch::LastWords& words) {
  const Registry& registry = *the_registry();
  std::fflush(nullptr);
  watch::end_job(registry.bootstrap.get(), registry.watch != nullptr ? registry.watch->sentinel() : nullptr,
                 words);
}

}  // namespace weft::runtime
