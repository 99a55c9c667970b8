// The operations of a group may wait for each other, so none may be behind another rank's in a stream.

#include <algorithm>

#include "device/launch_blocking.h"
#include "ml/nccl/group.h"

namespace weft::ml::nccl {
namespace {

// What a group has for one communicator: its collectives in their order, and then all its transfers at once.
struct Share {
  std::size_t steps() const { return calls.size() + (transfers.empty() ? 0 : 1); }
  Status enqueue(std::size_t step) const {
    return step < calls.size() ? communicator->enqueue(*calls[step], stream)
                               : communicator->enqueue(transfers, stream);
  }

  Communicator* communicator = nullptr;
  int gpu = 0;
  std::vector<const Call*> calls;
  std::vector<Transfer> transfers;
  std::vector<void*> programs_streams;
  void* stream = nullptr;
  bool is_forked = false;
};

std::vector<Share> divide(std::span<const Operation> operations) {
  std::vector<Share> shares;
  for (const Operation& operation : operations) {
    const auto known = std::ranges::find(shares, operation.communicator.get(), &Share::communicator);
    Share& share = known != shares.end()
                       ? *known
                       : shares.emplace_back(Share{operation.communicator.get(), operation.gpu});
    if (const auto* call = std::get_if<Call>(&operation.what)) {
      share.calls.push_back(call);
    } else {
      share.transfers.push_back(std::get<Transfer>(operation.what));
    }
    if (std::ranges::count(share.programs_streams, operation.stream) == 0) {
      share.programs_streams.push_back(operation.stream);
    }
  }
  return shares;
}

Status choose_streams(std::span<Share> shares, bool uses_threads) {
  for (Share& share : shares) {
    share.stream = share.programs_streams.front();
    if (uses_threads || share.programs_streams.size() > 1 ||
        std::ranges::count(shares, share.gpu, &Share::gpu) > 1) {
      Result<void*> own = share.communicator->fork(share.programs_streams);
      WEFT_TRY(own.status());
      share.stream = *own;
      share.is_forked = true;
    }
  }
  return {};
}

// In turns, since a rank's queue may fill up while it waits for another.
Status enqueue_in_turns(std::span<const Share> shares) {
  const std::size_t steps = std::ranges::max_element(shares, {}, &Share::steps)->steps();
  for (std::size_t step = 0; step < steps; ++step) {
    for (const Share& share : shares) {
      WEFT_TRY(step < share.steps() ? share.enqueue(step) : Status());
    }
  }
  return {};
}

Status enqueue_in_threads(std::span<const Share> shares) {
  std::vector<std::function<Status()>> jobs;
  for (const Share& share : shares) {
    jobs.emplace_back([&share] { return enqueue_in_turns({&share, 1}); });
  }
  return run_in_threads(jobs);
}

}  // namespace

Status launch(std::span<const Operation> operations) {
  if (operations.empty()) {
    return {};
  }
  if (const auto* call = std::get_if<Call>(&operations.front().what);
      call != nullptr && operations.size() == 1) {
    return operations.front().communicator->enqueue(*call, operations.front().stream);
  }
  std::vector<Share> shares = divide(operations);
  const bool uses_threads = shares.size() > 1 && device::launches_block();
  Status outcome = choose_streams(shares, uses_threads);
  if (outcome.ok()) {
    outcome = uses_threads ? enqueue_in_threads(shares) : enqueue_in_turns(shares);
  }
  for (const Share& share : shares) {
    const Status joined = share.is_forked ? share.communicator->join(share.programs_streams) : Status();
    outcome = outcome.ok() ? joined : outcome;
  }
  return outcome;
}

}  // namespace weft::ml::nccl
