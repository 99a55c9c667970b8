#pragma once

#include <array>
#include <deque>
#include <memory>
#include <vector>

#include "device/context.h"
#include "device/update_arguments.h"
#include "host/engine/task.h"
#include "host/rma/domain.h"

namespace weft::device {

// The atomic domain of the windows in one context. Its kernel runs every update, on a stream of its own.
//
// Operands and results on the host pass through a ring of pinned slots, which the kernel reads and writes
// itself. Where the kernel lacks the arithmetic, the CPU does that between two launches, and later updates
// wait:
//
//   window --kernel--> slot --CPU, with the operand--> slot --kernel--> window
class Updater final : public rma::Domain, public Task {
 public:
  // The updater is in `tasks` while it has work.
  static Result<std::unique_ptr<Updater>> create(MemorySpace& space, const Context& context, TaskList& tasks);
  ~Updater() override;

  MemorySpace& space() override { return space_; }
  void update(const Work& work, Completion& completion) override;
  std::byte* take_scratch() override;
  void give_back(std::byte* scratch) override { spare_scratch_.push_back(scratch); }
  bool advance() override;

 private:
  static constexpr std::size_t kSlots = 8;
  static constexpr std::size_t kScratches = 4;
  // CUDA blocks a launch once its queue is full, and an irregular layout may take thousands.
  static constexpr int kMostLaunchesAtOnce = 32;

  struct Slot {
    Owned<CUevent> ended;
    std::byte* operand = nullptr;
    std::byte* previous = nullptr;
  };

  struct Job {
    Work work;
    Completion* completion = nullptr;
    const Slot* slot = nullptr;
    std::size_t launched_bytes = 0;
    Status status;

    // Of a job that has started. It goes on when its launches so far have ended, and later jobs wait.
    bool has_more_to_launch() const { return launched_bytes != work.size_bytes && status.ok(); }
  };

  Updater(MemorySpace& space, const Context& context, TaskList& tasks)
      : space_(space), context_(context), tasks_(tasks) {}

  Status set_up();
  bool drive_stream();
  bool retire_jobs();
  void start_jobs();
  Status start(Job& job);
  Status launch_some(Job& job);
  Status fetch_for_cpu(const Job& job);
  Status combine_on_cpu(Job& job);
  Status launch_next(Job& job, UpdateArguments call, const std::byte* operand);
  Status launch(UpdateArguments& call);
  void mark_end(Job& job, Status launched);

  MemorySpace& space_;
  const Context& context_;
  TaskList& tasks_;
  Owned<CUstream> stream_;
  Owned<CUmodule> module_;
  CUfunction kernel_ = nullptr;
  Owned<void*> pinned_;
  Owned<CUdeviceptr> scratch_;
  std::vector<std::byte*> spare_scratch_;
  std::array<Slot, kSlots> slots_;
  std::size_t next_slot_ = 0;
  // In order: those that have ended, those that are running, and those that wait for a slot.
  std::deque<Job> jobs_;
  std::size_t ended_ = 0;
  std::size_t running_ = 0;
};

}  // namespace weft::device
