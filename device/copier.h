#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>

#include "device/context.h"
#include "device/copy_kernel.h"
#include "host/engine/completion.h"
#include "host/engine/task.h"

namespace weft::device {

// Copies to, from and within the GPU of one context, in the order asked, on a stream of its own.
//
// A copy is one or more steps: a CUDA copy if both sides are contiguous, else a kernel, and then an event.
// Kernels cannot reach pageable memory, and CUDA may block in a copy of it. So that goes through a ring of
// pinned slots: the CPU packs or unpacks one slot while the GPU works on the others.
//
//   pageable --CPU--> slot --copy or kernel--> device --copy or kernel--> slot --CPU--> pageable
//
// A slot also carries the pieces of a layout that is too irregular for a kernel's parameters.
class Copier final : public Task {
 public:
  // Kernels of the context reach whichever side is not on the host, but see `from_context`.
  struct Copy {
    Spot to;
    Spot from;
    std::size_t size_bytes = 0;  // not zero
    Completion* completion = nullptr;
    // For two contiguous sides only: `from` belongs to this other context.
    CUcontext from_context = nullptr;
  };

  // The copier is in `tasks` while it has work.
  static Result<std::unique_ptr<Copier>> create(const Context& context, TaskList& tasks,
                                                std::size_t slot_bytes);
  ~Copier() override;

  // The caller has just seen the context alive.
  void start(const Copy& copy);
  bool advance() override;

 private:
  static constexpr std::size_t kSteps = 32;
  static constexpr std::size_t kSlots = 4;

  enum class Route { kDirect, kFromSlots, kToSlots };

  struct Job {
    Copy copy;
    Route route = Route::kDirect;
    std::size_t issued_bytes = 0;
    int steps_running = 0;
    Status status;

    bool all_issued() const { return issued_bytes == copy.size_bytes || !status.ok(); }
    bool needs_slots() const {
      return route != Route::kDirect || !fits_inline(copy.to.view) || !fits_inline(copy.from.view);
    }
  };

  struct Slot {
    std::byte* data = nullptr;
    Piece* table = nullptr;
  };

  struct Step {
    Owned<CUevent> ended;
    Job* job = nullptr;
    Slot slot;
    std::size_t offset = 0;
    std::size_t size_bytes = 0;
  };

  Copier(const Context& context, TaskList& tasks, std::size_t slot_bytes)
      : context_(context), tasks_(tasks), slot_bytes_(slot_bytes) {}

  Route choose_route(Copy& copy) const;
  bool reach_directly(Spot& host, const Spot& device, std::size_t size_bytes) const;
  bool drive_stream();
  bool retire_steps();
  void issue_steps();
  Status issue(Job& job, Step& step);
  Result<std::size_t> enqueue(const Job& job, const Step& step);
  Status enqueue_copy(const Spot& to, const Spot& from, std::size_t size_bytes, CUcontext from_context);
  bool complete_jobs();

  const Context& context_;
  TaskList& tasks_;
  std::size_t slot_bytes_;
  Owned<CUstream> stream_;
  Owned<void*> pinned_;
  Owned<void*> pinned_tables_;
  std::unique_ptr<CopyKernel> kernel_;
  Status why_no_kernel_;
  std::array<Slot, kSlots> slots_;
  std::size_t slots_taken_ = 0;
  std::size_t slots_returned_ = 0;
  std::array<Step, kSteps> steps_;
  std::size_t steps_issued_ = 0;
  std::size_t steps_retired_ = 0;
  std::deque<Job> jobs_;
};

}  // namespace weft::device
