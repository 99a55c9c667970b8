#include "mpi_shim/rules/environment.h"

#include <sys/utsname.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <unordered_set>

#include "host/stream/scheduler.h"
#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/kernels.h"
#include "mpi_shim/rules/launch_info.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

enum class Phase : std::uint8_t { kBeforeInit, kRunning, kFinalized };

// Any thread may ask for the phase. Its release stores publish the two facts below to acquire loads.
std::atomic<Phase> phase = Phase::kBeforeInit;
Integer thread_level = symbol::kThreadSingle;
std::thread::id main_thread;
std::optional<int> world_rank;  // still names this process after MPI_Finalize

// What MPI_Alloc_mem has handed out.
std::unordered_set<void*>& allocations() {
  static auto* const addresses = new std::unordered_set<void*>;  // outlives exit handlers
  return *addresses;
}

Integer level_to_provide(Integer required) {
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

}  // namespace

void end_job(std::string_view reason, int exit_code) {
  std::fflush(nullptr);
  report(world_rank ? concat("rank ", *world_rank, ": ", reason) : std::string(reason));
  if (running_process != nullptr) {
    running_process->instance->abort(exit_code);
  }
  std::_Exit(exit_code);
}

void init(int* argc, char*** argv) {
  Integer provided = 0;
  init_thread(argc, argv, symbol::kThreadSingle, provided);
}

void init_thread(int* /*argc*/, char*** /*argv*/, Integer required, Integer& provided) {
  if (running_process != nullptr) {
    reject(ErrorClass::kOther, "MPI is already initialized");
  }
  if (phase.load(std::memory_order_acquire) == Phase::kFinalized) {
    reject_outside_lifetime();
  }
  thread_level = level_to_provide(required);
  main_thread = std::this_thread::get_id();

  Result<std::shared_ptr<runtime::Instance>> instance = runtime::Instance::start();
  check(instance.status());
  world_rank = (*instance)->world().rank();
  describe_launch((*instance)->world().size());
  Lane& lane = (*instance)->lane();
  const LaneGuard guard(lane);
  running_process = new Process(*instance);
  running_instance = running_process->instance.get();
  if (thread_level == symbol::kThreadMultiple) {
    (*instance)->allow_threads();
  }
  phase.store(Phase::kRunning, std::memory_order_release);
  provided = thread_level;
}

void initialized(Integer& flag) {
  flag = phase.load(std::memory_order_acquire) != Phase::kBeforeInit ? 1 : 0;
}

void finalize() {
  const std::shared_ptr<runtime::Instance> instance = process().instance;  // the lane outlives its guard
  const PollingEntry entry;
  delete_attributes_at_finalize();
  // The last door's end completes the kernels' calls by itself.
  const Status of_kernels = instance->has_other_doors() ? end_all_kernel_calls() : Status();
  if (!instance->has_other_doors()) {
    instance->finish_streams();
    // Closing first: two ranks must not wait for each other to take a send that neither will receive.
    instance->messenger().close();
  } else if (Result<stream::Scheduler*> streams = instance->streams(); streams.ok()) {
    (*streams)->finish(stream::Api::kMpi);
  }
  process().orphans.finish_sends();
  const std::vector<ReceiveRequest*> freed_receives = process().orphans.pending_receives();
  const std::unique_ptr<Process> ending(std::exchange(running_process, nullptr));
  running_instance = nullptr;
  const Status of_instance = instance->finalize();
  const Status& outcome = of_kernels.ok() ? of_instance : of_kernels;
  // Only now, as a message may come until all ranks have finalized. Its copy to a GPU ends later still.
  for (ReceiveRequest* receive : freed_receives) {
    Messenger::cancel(*receive);
    std::ignore = instance->lane().wait(*receive);
  }
  phase.store(Phase::kFinalized, std::memory_order_release);
  if (!outcome.ok()) {
    Error error = to_error(outcome);
    error.handler =
        Recipient{ending->communicators[predefined::kCommWorld].errhandler, predefined::kCommWorld};
    throw Error(std::move(error));
  }
}

void finalized(Integer& flag) {
  flag = phase.load(std::memory_order_acquire) == Phase::kFinalized ? 1 : 0;
}

// The whole job ends, whichever communicator is named.
void abort(CommHandle /*comm*/, Integer errorcode) {
  // An exit status has 8 bits, and a failure must not come out as success.
  const bool looks_like_success = errorcode != 0 && errorcode % 256 == 0;
  end_job(concat("MPI_Abort with error code ", errorcode),
          looks_like_success ? EXIT_FAILURE : static_cast<int>(errorcode));
}

void query_thread(Integer& provided) {
  process();
  provided = thread_level;
}

void is_thread_main(Integer& flag) {
  process();
  flag = std::this_thread::get_id() == main_thread ? 1 : 0;
}

void get_library_version(TextOut version, Integer& resultlen) {
  resultlen = version.assign(concat("Weft ", runtime::version()));
}

void get_processor_name(TextOut name, Integer& resultlen) {
  utsname system{};
  if (uname(&system) != 0) {
    check(errno_error("uname"));
  }
  resultlen = name.assign(system.nodename);
}

double wtime() noexcept {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double wtick() noexcept {
  timespec resolution{};
  clock_getres(CLOCK_MONOTONIC, &resolution);
  const auto tick = std::chrono::seconds(resolution.tv_sec) + std::chrono::nanoseconds(resolution.tv_nsec);
  return std::chrono::duration<double>(tick).count();
}

// It exists for profilers to intercept.
void pcontrol(Integer /*level*/) {}

void alloc_mem(Integer size, InfoHandle info, void* baseptr) {
  constexpr std::size_t kCacheLineBytes = 64;

  process();
  non_null(baseptr, "baseptr");
  check_hints(info);
  if (size < 0) {
    reject_value(ErrorClass::kArg, "size", size, "which is negative");
  }
  void* memory = nullptr;
  if (posix_memalign(&memory, kCacheLineBytes, static_cast<std::size_t>(std::max<Integer>(size, 1))) != 0) {
    reject_value(ErrorClass::kNoMem, "size", size, "which is more than the system will allocate");
  }
  allocations().insert(memory);
  *static_cast<void**>(baseptr) = memory;
}

void free_mem(void* base) {
  process();
  if (base != nullptr && allocations().erase(base) == 0) {
    reject(ErrorClass::kBase, "base is ", base, ", which was freed or did not come from MPI_Alloc_mem");
  }
  std::free(base);
}

}  // namespace weft::mpi
