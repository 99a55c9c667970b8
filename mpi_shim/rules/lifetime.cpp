#include "mpi_shim/rules/lifetime.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "host/stream/scheduler.h"
#include "host/watch/last_words.h"
#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/kernels.h"
#include "mpi_shim/rules/launch_info.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/spawn.h"
#include "mpi_shim/rules/tool/state.h"

namespace weft::mpi {
namespace {

// Of the world model.
enum class Phase : std::uint8_t { kBeforeInit, kRunning, kFinalized };

// Any thread may ask for the phase. Its release stores publish the two facts below to acquire loads.
std::atomic<Phase> phase = Phase::kBeforeInit;
Integer world_thread_level = symbol::kThreadSingle;
std::thread::id main_thread;
std::optional<int> world_rank;  // still names this process after MPI_Finalize
pid_t joined_as = 0;
bool is_exiting = false;

// Several threads may begin their sessions at once.
void join_job_once(Integer thread_level) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (running_process == nullptr && world_rank) {
    reject(ErrorClass::kOther, "called after MPI_Finalize, with which this process has left its job");
  }
  if (running_process == nullptr) {
    Result<std::shared_ptr<runtime::Instance>> instance = runtime::Instance::start();
    check(instance.status());
    world_rank = (*instance)->world().rank();
    joined_as = getpid();
    main_thread = std::this_thread::get_id();
    world_thread_level = thread_level;
    describe_launch((*instance)->world().size());
    const LaneGuard guard((*instance)->lane());
    running_process = new Process(*instance);
    running_instance = running_process->instance.get();
    tool::watch(*running_instance);
    meet_parents_if_spawned();
  }
  const LaneGuard guard(process().lane());
  if (thread_level == symbol::kThreadMultiple && !running_instance->has_threads()) {
    running_instance->allow_threads();
  }
}

void finish_own_streams(runtime::Instance& instance) {
  if (Result<stream::Scheduler*> streams = instance.streams(); streams.ok()) {
    (*streams)->finish(stream::Api::kMpi);
  }
}

void settle() {
  finish_own_streams(*process().instance);
  process().orphans.finish_sends();
  check(process().lane().flush());
}

// The caller holds the lane, and keeps the instance alive.
void leave(runtime::Instance& instance) {
  // The last door's end completes the kernels' calls by itself.
  const Status of_kernels = instance.has_other_doors() ? end_all_kernel_calls() : Status();
  if (!instance.has_other_doors()) {
    instance.finish_streams();
    // Closing first: two ranks must not wait for each other to take a send that neither will receive.
    instance.messenger().close();
  } else {
    finish_own_streams(instance);
  }
  process().orphans.finish_sends();
  tool::stop_watching();
  const std::vector<ReceiveRequest*> freed_receives = process().orphans.pending_receives();
  const std::unique_ptr<Process> ending(std::exchange(running_process, nullptr));
  running_instance = nullptr;
  const Status of_instance = instance.finalize();
  ending->children.outlast();
  const Status& outcome = of_kernels.ok() ? of_instance : of_kernels;
  // Only now, as a message may come until all ranks have finalized. Its copy to a GPU ends later still.
  for (ReceiveRequest* receive : freed_receives) {
    Messenger::cancel(*receive);
    std::ignore = instance.lane().wait(*receive);
  }
  phase.store(Phase::kFinalized, std::memory_order_release);
  if (!outcome.ok()) {
    Error error = to_error(outcome);
    error.handler =
        Recipient{ending->communicators[predefined::kCommWorld].errhandler, predefined::kCommWorld};
    // Nothing else will tell of it, and programs seldom look at this call's code.
    if (outcome.code() == Code::kMismatch && !error.handler->handler.ends_job()) {
      report(concat("rank ", instance.world().rank(), ": MPI_Finalize: ", error.message));
    }
    throw Error(std::move(error));
  }
}

// A process that exits with its last session open, like one without MPI_Finalize, has failed.
void leave_at_exit() {
  is_exiting = true;
  const Phase now = phase.load(std::memory_order_acquire);
  if (getpid() != joined_as || running_process == nullptr || now == Phase::kRunning ||
      (now == Phase::kBeforeInit && running_process->open_sessions != 0)) {
    return;
  }
  try {
    const std::shared_ptr<runtime::Instance> instance = process().instance;
    const PollingEntry entry;
    leave(*instance);
  } catch (...) {
    end_job(concat("leaving the job at exit: ", current_error().message), EXIT_FAILURE);
  }
}

void arrange_to_leave() {
  if (std::atexit(leave_at_exit) != 0) {
    reject(ErrorClass::kNoMem, "the C library has no room for an exit handler");
  }
}

}  // namespace

void end_job(std::string_view reason, int exit_code, bool is_common) {
  const std::string speaker = world_rank ? concat("rank ", *world_rank) : "";
  runtime::end_job({speaker, reason, exit_code, is_common});
}

Integer checked_thread_level(Integer required) {
  switch (required) {
    case symbol::kThreadSingle:
    case symbol::kThreadFunneled:
    case symbol::kThreadSerialized:
    case symbol::kThreadMultiple:
      return required;
    default:
      reject_value(ErrorClass::kArg, "required", required, "which is not a level of thread support");
  }
}

void start_for_session(Integer thread_level) {
  join_job_once(thread_level);
  // Only now, so that it runs before the exit handlers of the libraries that joining has opened.
  static std::once_flag arranged;
  std::call_once(arranged, arrange_to_leave);
}

void settle_unless_initialized() {
  if (phase.load(std::memory_order_acquire) != Phase::kRunning) {
    settle();
  }
  // An exit handler of the program is ending the session, after ours has found it open.
  if (is_exiting) {
    arrange_to_leave();
  }
}

void init(int* argc, char*** argv) {
  Integer provided = 0;
  init_thread(argc, argv, symbol::kThreadSingle, provided);
}

void init_thread(int* /*argc*/, char*** /*argv*/, Integer required, Integer& provided) {
  if (const Phase now = phase.load(std::memory_order_acquire); now != Phase::kBeforeInit) {
    reject(ErrorClass::kOther,
           now == Phase::kRunning ? "MPI is already initialized" : "called after MPI_Finalize");
  }
  join_job_once(checked_thread_level(required));
  provided = world_thread_level = required;
  main_thread = std::this_thread::get_id();
  phase.store(Phase::kRunning, std::memory_order_release);
}

void initialized(Integer& flag) {
  flag = phase.load(std::memory_order_acquire) != Phase::kBeforeInit ? 1 : 0;
}

void finalize() {
  if (phase.load(std::memory_order_acquire) != Phase::kRunning) {
    reject_outside_lifetime();
  }
  const std::shared_ptr<runtime::Instance> instance = process().instance;  // the lane outlives its guard
  const PollingEntry entry;
  delete_attributes_at_finalize();
  if (process().open_sessions == 0) {
    leave(*instance);
    return;
  }
  phase.store(Phase::kFinalized, std::memory_order_release);
  check(instance->lane().flush());
}

void finalized(Integer& flag) {
  flag = phase.load(std::memory_order_acquire) == Phase::kFinalized ? 1 : 0;
}

// The whole job ends, with all that are connected to it, whichever communicator is named.
void abort(CommHandle /*comm*/, Integer errorcode) {
  end_job(concat("MPI_Abort with error code ", errorcode), static_cast<int>(errorcode));
}

void query_thread(Integer& provided) {
  process();
  provided = world_thread_level;
}

void is_thread_main(Integer& flag) {
  process();
  flag = std::this_thread::get_id() == main_thread ? 1 : 0;
}

}  // namespace weft::mpi
