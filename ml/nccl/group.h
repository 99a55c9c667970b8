// What a thread asks for between ncclGroupStart and ncclGroupEnd. A call outside a group is a group of its
// own.

#pragma once

#include <variant>

#include "ml/nccl/comm.h"

namespace weft::ml::nccl {

struct Operation {
  std::shared_ptr<Communicator> communicator;
  int gpu = 0;
  void* stream = nullptr;
  std::variant<Call, Transfer> what;
};

// A step that waits for other ranks, which may be later in the same group.
struct SetUp {
  std::shared_ptr<Comm> comm;  // the steps of one run in their order
  std::function<Status()> run;
  bool is_awaited = true;
};

// A failure among these also fails the open group, which then starts nothing.
Status submit(Result<Operation> operation);
Status submit(Result<SetUp> set_up);

bool is_in_group();
void open_group();
// Tells whether a set-up goes on in the background.
Result<bool> close_group();

// Queues the operations of one group. (launch.cpp)
Status launch(std::span<const Operation> operations);

// Runs the jobs side by side, and gives the first failure.
Status run_in_threads(std::span<const std::function<Status()>> jobs);

}  // namespace weft::ml::nccl
