#include "weft/runtime.h"

#include <exception>

#include "host/messaging/departures.h"
#include "runtime/api/call.h"

namespace weft {
namespace {

using detail::Call;
using detail::door_of;

// Any rank may be the one to fulfil it.
class Condition final : public Awaited {
 public:
  Condition(Lane& lane, const Group& world, bool has_threads)
      : lane_(lane), world_(world), has_threads_(has_threads) {}

  std::string describe() const override { return "a condition of the program's"; }

  Status obstacle() override {
    Status departure = source_obstacle(lane_, world_, kAnySource);
    const bool a_thread_may_help = has_threads_ && departure.code() == Code::kPeerFinalized;
    return a_thread_may_help ? Status() : departure;
  }

 private:
  Lane& lane_;
  const Group& world_;
  bool has_threads_;
};

Team open_world(const RuntimeOptions& options) {
  Result<std::shared_ptr<runtime::Instance>> instance = runtime::Instance::start();
  if (!instance.ok()) {
    runtime::Instance::forget_failed_start();
    detail::throw_error("Runtime", instance.status());
  }
  const auto door = std::make_shared<detail::Door>(detail::Door{.instance = *instance});
  const Call call(door, "Runtime");
  if (options.threads == RuntimeOptions::Threads::kMultiple) {
    call.instance().allow_threads();
  }
  if (options.counters) {
    call.lane().observer().turn_on();
  }
  if (options.service == RuntimeOptions::Service::kRunHandlers) {
    call.lane().allow_program_code_on_service_thread();
  }
  if (options.service != RuntimeOptions::Service::kOnDemand) {
    call.lane().need_service_thread();
  }
  return detail::TeamAccess::make(door, call.instance().make_world());
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options)
    : world_(open_world(options)), exceptions_in_flight_(std::uncaught_exceptions()) {}

Runtime::~Runtime() {
  detail::Door& door = *door_of(world_);
  const LaneGuard guard(door.instance->lane());
  if (!door.is_open) {
    return;
  }
  if (std::uncaught_exceptions() > exceptions_in_flight_) {
    door.instance->abandon();
  } else if (const Status outcome = door.instance->finalize(); !outcome.ok()) {
    report(concat("~Runtime: ", outcome.message()));
  }
  door.is_open = false;
}

void Runtime::progress() {
  const Call call(door_of(world_), "Runtime::progress", Call::Kind::kPoll);
  call.check_may_block();
  call.lane().progress_politely();
  call.check(call.instance().active_messages().take_failure());
}

void Runtime::wait_until(bool (*done)(void*), void* argument) {
  const std::shared_ptr<detail::Door>& door = door_of(world_);
  const Call call(door, "Runtime::wait_until");
  call.check_may_block();
  Condition condition(call.lane(), *call.instance().world().group(), call.instance().has_threads());
  am::Service& messages = call.instance().active_messages();
  bool is_done = false;  // a wait asks again after a yes, which a predicate may give only once
  call.check(call.lane().wait_until(condition, [&] {
    is_done = is_done || (!messages.has_failure() && done(argument));
    return is_done || messages.has_failure();  // another thread may yet take the failure
  }));
  call.check(messages.take_failure());
}

void Runtime::drain() {
  const Call call(door_of(world_), "Runtime::drain");
  call.check_may_block();
  call.check(call.instance().active_messages().drain());
}

void Runtime::finalize() {
  const Call call(door_of(world_), "Runtime::finalize");
  call.check_may_block();
  const Status outcome = call.instance().finalize();
  door_of(world_)->is_open = false;  // only now, since callbacks that ran meanwhile may have used it
  call.check(outcome);
  call.check(call.instance().active_messages().take_failure());
}

}  // namespace weft
