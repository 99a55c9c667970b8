#include "ml/nccl/group.h"

#include <algorithm>

#include "host/base/thread.h"

namespace weft::ml::nccl {
namespace {

struct OpenGroup {
  int depth = 0;
  Status failure;
  std::vector<Operation> operations;
  std::vector<SetUp> set_ups;
};

OpenGroup& this_threads_group() {
  thread_local OpenGroup group;
  return group;
}

Status note(const Status& status) {
  OpenGroup& group = this_threads_group();
  if (group.depth != 0 && group.failure.ok()) {
    group.failure = status;
  }
  return status;
}

Status run_catching(const std::function<Status()>& job) {
  try {
    return job();
  } catch (const std::exception& failure) {
    return error(Code::kSystem, failure.what());
  }
}

Result<bool> run_set_ups(const std::vector<SetUp>& set_ups) {
  std::map<const Comm*, std::vector<const SetUp*>> awaited;
  bool goes_on = false;
  for (const SetUp& set_up : set_ups) {
    if (set_up.is_awaited) {
      awaited[set_up.comm.get()].push_back(&set_up);
      continue;
    }
    // The communicator keeps the outcome.
    Result<std::thread> thread =
        start_thread("weft set-up", [run = set_up.run] { std::ignore = run_catching(run); });
    WEFT_TRY(thread.status());
    thread->detach();
    goes_on = true;
  }
  std::vector<std::function<Status()>> jobs;
  jobs.reserve(awaited.size());
  for (const auto& chain : awaited) {
    jobs.emplace_back([&steps = chain.second] {
      for (const SetUp* step : steps) {
        WEFT_TRY(step->run());
      }
      return Status();
    });
  }
  WEFT_TRY(run_in_threads(jobs));
  return goes_on;
}

}  // namespace

Status submit(Result<Operation> operation) {
  WEFT_TRY(note(operation.status()));
  if (!is_in_group()) {
    return launch({&*operation, 1});
  }
  this_threads_group().operations.push_back(std::move(*operation));
  return {};
}

Status submit(Result<SetUp> set_up) {
  WEFT_TRY(note(set_up.status()));
  if (!is_in_group()) {
    return run_set_ups({std::move(*set_up)}).status();
  }
  this_threads_group().set_ups.push_back(std::move(*set_up));
  return {};
}

bool is_in_group() {
  return this_threads_group().depth != 0;
}

void open_group() {
  ++this_threads_group().depth;
}

Result<bool> close_group() {
  OpenGroup& open = this_threads_group();
  if (open.depth == 0) {
    return error(Code::kMisuse, "no group has been started in this thread");
  }
  if (--open.depth != 0) {
    return false;
  }
  const OpenGroup group = std::exchange(open, {});
  if (!group.failure.ok()) {
    for (const SetUp& set_up : group.set_ups) {
      if (set_up.comm->is_being_set_up()) {
        set_up.comm->end_set_up(group.failure);
      }
    }
    return group.failure.within("nothing of the group was started");
  }
  Result<bool> goes_on = run_set_ups(group.set_ups);
  WEFT_TRY(goes_on.status());
  WEFT_TRY(launch(group.operations));
  return goes_on;
}

Status run_in_threads(std::span<const std::function<Status()>> jobs) {
  if (jobs.size() <= 1) {
    return jobs.empty() ? Status() : jobs.front()();
  }
  // No job begins unless all have a thread, since they may wait for each other.
  std::mutex gate;
  std::unique_lock<std::mutex> closed(gate);
  Status started;
  std::vector<Status> outcomes(jobs.size());
  std::vector<std::thread> threads;
  for (std::size_t index = 0; index < jobs.size() && started.ok(); ++index) {
    Result<std::thread> thread = start_thread("weft group", [&, index] {
      std::unique_lock<std::mutex>(gate).unlock();  // waits until it opens
      outcomes[index] = started.ok() ? run_catching(jobs[index]) : started;
    });
    started = thread.status();
    if (thread.ok()) {
      threads.push_back(std::move(*thread));
    }
  }
  closed.unlock();
  std::ranges::for_each(threads, &std::thread::join);
  const auto failed = std::ranges::find_if_not(outcomes, &Status::ok);
  return failed == outcomes.end() ? started : *failed;
}

extern "C" Outcome ncclGroupStart() {
  open_group();
  return Outcome::kSuccess;
}

extern "C" Outcome ncclGroupEnd() {
  bool goes_on = false;
  const Outcome outcome = entry(__func__, [&] {
    Result<bool> closed = close_group();
    goes_on = closed.ok() && *closed;
    return closed.status();
  });
  return goes_on ? Outcome::kInProgress : outcome;
}

// It ends the group all the same, with nothing started.
extern "C" Outcome ncclGroupSimulateEnd(void* /*estimate*/) {
  return entry(__func__, [] {
    Status refusal = note(error(Code::kUnsupported, "Weft does not estimate a group's time"));
    std::ignore = close_group();
    return refusal;
  });
}

}  // namespace weft::ml::nccl
