// What the Python package calls through ctypes, apart from PyTorch.

#include <unistd.h>

#include <map>

#include "ml/group/communicator.h"
#include "runtime/instance.h"

namespace weft::ml {
namespace {

// A door like MPI's, which the same process may open before or after it. A forked child does not see its
// parent's.
std::shared_ptr<runtime::Instance>& the_launchers_job() {
  static auto* const by_process = new std::map<pid_t, std::shared_ptr<runtime::Instance>>;
  return (*by_process)[getpid()];
}

Status broadcast(Memory data) {
  std::shared_ptr<runtime::Instance>& instance = the_launchers_job();
  if (instance == nullptr) {
    Result<std::shared_ptr<runtime::Instance>> started = runtime::Instance::start();
    WEFT_TRY(started.status());
    instance = *started;
  }
  const LaneGuard guard(instance->lane());
  return instance->make_world()->run_by_messages(
      {.kind = coll::Collective::Kind::kBroadcast, .output = Buffer::host(data)}, {});
}

void leave_job(bool is_in_order) {
  const std::shared_ptr<runtime::Instance> instance = std::exchange(the_launchers_job(), nullptr);
  if (instance == nullptr) {
    return;
  }
  if (!is_in_order) {
    const LaneGuard guard(instance->lane());
    instance->abandon();
  } else if (const Status left = instance->finalize(); !left.ok()) {
    report(left.message());
  }
}

}  // namespace
}  // namespace weft::ml

// Collective over the launcher's job: gives all ranks the data of rank 0. Returns null, or why it failed.
extern "C" const char* weft_ml_broadcast_in_job(std::byte* data, std::size_t size_bytes) {
  thread_local weft::Status outcome;
  outcome = weft::ml::broadcast({data, size_bytes});
  return outcome.ok() ? nullptr : outcome.message().data();
}

// Before the interpreter ends. After an exception it waits for no other rank.
extern "C" void weft_ml_exit(bool is_in_order) {
  weft::ml::leave_all_communicators(std::chrono::seconds(is_in_order ? 60 : 1));
  weft::ml::leave_job(is_in_order);
}
