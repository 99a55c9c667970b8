#include "ml/group/engine.h"

#include <cstdlib>

#include "ml/group/gathered_bootstrap.h"

namespace weft::ml {
namespace {

void adapt_to_groups(Settings& settings, bool shares_the_process) {
  settings.gpu_engines = 4;
  // A server captures all of a model's collectives for each of many batch sizes.
  if (std::getenv("WEFT_GPU_STREAM_OPERATIONS") == nullptr) {
    settings.gpu_stream_operations = 8192;
  }
  if (shares_the_process) {
    settings.nccl = "off";  // its calls may wait for a rank that the same thread calls for next
  }
}

}  // namespace

Result<std::shared_ptr<Engine>> Engine::open(Rendezvous& rendezvous, const Communicator::Options& options) {
  static std::atomic<bool> has_warned = false;
  const bool warns = options.names[options.rank] == 0 && !has_warned.exchange(true);
  Result<runtime::Configuration> configuration = runtime::Configuration::read(warns);
  WEFT_TRY(configuration.status());
  Result<std::unique_ptr<GatheredBootstrap>> bootstrap =
      GatheredBootstrap::open(rendezvous, options.rank, static_cast<int>(options.names.size()));
  WEFT_TRY(bootstrap.status());
  adapt_to_groups(configuration->settings, (*bootstrap)->shares_the_process());
  auto engine =
      std::make_shared<Engine>(runtime::Instance::make_apart(*configuration, std::move(*bootstrap)), options);
  WEFT_TRY(engine->join(options));
  return engine;
}

Engine::Engine(std::unique_ptr<runtime::Instance> instance, const Communicator::Options& options)
    : instance_(std::move(instance)), watchdog_(instance_->lane(), options.timeout, options.is_cancelled) {}

Engine::~Engine() {
  instance_->lane().stop_service_thread();
}

Status Engine::join(const Communicator::Options& options) {
  Lane& lane = instance_->lane();
  instance_->allow_threads();
  const Call barrier{.description = "the group's set-up"};
  {
    const LaneGuard guard(lane);
    const std::string job = instance_->bootstrap().job_name();
    std::vector<Peer> members;
    for (const int name : options.names) {
      members.push_back(lane.identify(process_id(job, static_cast<int>(members.size()))));
      lane.peers()[members.back()].alias = name;
    }
    const Watchdog::Limit limit(watchdog_, barrier.description, options.timeout);
    if (const Status joined = instance_->join(); !joined.ok()) {
      return watchdog_.failure().ok() ? joined : watchdog_.failure();
    }
    host_collectives_.emplace(instance_->world(), watchdog_, helpers_);
    host_transfers_.emplace(instance_->world(), watchdog_, helpers_);
    stream_calls_.emplace(*instance_, watchdog_);
    watchdog_.set_members(std::move(members));
    // A rank that computes must still answer the others.
    lane.need_service_thread();
  }
  return host_collectives_->run({&barrier, 1}, options.timeout);
}

Status Engine::close() {
  host_collectives_->wait_for_all();
  const LaneGuard guard(instance_->lane());
  if (watchdog_.has_left()) {
    return {};
  }
  if (watchdog_.failure().ok()) {
    stream_calls_->wait_for_all();
    host_transfers_->close();
  }
  Status outcome = watchdog_.look_for_failure();
  if (!outcome.ok()) {
    abort(kHasDestroyed);
    return outcome;
  }
  if (watchdog_.leave(kHasDestroyed, Lane::Ending::kInOrder)) {
    stream_calls_->close();
    instance_->lane().stop_service_thread();
    has_closed_in_order_ = true;
  }
  return {};
}

// The service thread stays while a graph may be launched, to let it pass.
void Engine::abort(std::string_view parting) {
  const LaneGuard guard(instance_->lane());
  if (watchdog_.leave(parting, Lane::Ending::kCutShort) && stream_calls_->is_idle()) {
    stream_calls_->close();  // another thread may be about to queue a call
    instance_->lane().stop_service_thread();
  }
}

bool Engine::is_at_rest() {
  const LaneGuard guard(instance_->lane());
  return host_collectives_->is_idle() && !stream_calls_->has_queued_work();
}

bool Engine::has_sends() {
  const LaneGuard guard(instance_->lane());
  return host_transfers_->has_sends();
}

bool Engine::is_spent() {
  const LaneGuard guard(instance_->lane());
  return watchdog_.has_left() && host_collectives_->is_idle() && stream_calls_->is_idle() && !has_callbacks();
}

}  // namespace weft::ml
