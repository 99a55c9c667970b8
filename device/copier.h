#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <memory>

#include "device/context.h"
#include "host/engine/completion.h"
#include "host/engine/task.h"

namespace weft::device {

// Copies to, from and within the GPU of one context, in the order asked, on a stream of its own.
//
// CUDA may block in an asynchronous copy of pageable memory. So that goes through a ring of pinned slots: the
// CPU fills or empties one slot while the GPU works on the others.
class Copier final : public Task {
 public:
  enum class Route { kDirect, kFromPageable, kToPageable };

  struct Copy {
    std::byte* to = nullptr;
    const std::byte* from = nullptr;
    std::size_t size_bytes = 0;  // not zero
    Route route = Route::kDirect;
    Completion* completion = nullptr;
  };

  // The copier is in `tasks` while it has work.
  static Result<std::unique_ptr<Copier>> create(const Context& context, TaskList& tasks,
                                                std::size_t slot_bytes);
  ~Copier() override;

  void start(const Copy& copy);
  bool advance() override;

 private:
  static constexpr std::size_t kSlots = 4;

  struct Job {
    Copy copy;
    std::size_t issued_bytes = 0;
    int slots_in_use = 0;
    Status status;

    bool all_issued() const { return issued_bytes == copy.size_bytes || !status.ok(); }
  };

  struct Slot {
    Owned<CUevent> copied;
    std::byte* pinned = nullptr;
    Job* job = nullptr;
    std::size_t offset = 0;
    std::size_t size_bytes = 0;
  };

  Copier(const Context& context, TaskList& tasks, std::size_t slot_bytes)
      : context_(context), tasks_(tasks), slot_bytes_(slot_bytes) {}

  bool drive_stream();
  bool retire_slots();
  bool fill_slots();
  Status issue(Job& job, Slot& slot);
  bool complete_jobs();

  const Context& context_;
  TaskList& tasks_;
  std::size_t slot_bytes_;
  Owned<CUstream> stream_;
  Owned<void*> pinned_;
  std::array<Slot, kSlots> slots_;
  std::size_t slots_filled_ = 0;
  std::size_t slots_retired_ = 0;
  std::deque<Job> jobs_;
};

}  // namespace weft::device
