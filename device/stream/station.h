#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "device/cuda_space.h"
#include "device/stream/graph_order.h"
#include "device/stream/mailbox.h"
#include "device/stream/notepad.h"

namespace weft::device::stream {

// The room for one order.
struct Slot {
  std::uint8_t index = 0;
  std::span<Segment> segments;
  std::byte* data = nullptr;  // for what comes from the host or goes there
};

// What the stream-ordered operations of one context share: the kernel, mailboxes, slots, notepads and events.
//
// The kernel and the pinned memory stay to the end of the process, since a graph may be launched at any time.
// The memory is registered and not CUDA's own, so that the host can go on polling it after a reset.
class Station {
 public:
  // What launches the kernel for one operation.
  struct Grid {
    Mailbox* mailboxes = nullptr;
    unsigned int blocks = 1;
    unsigned int threads = kWarpThreads;
  };

  // Its first user creates what it owns.
  using Event = std::unique_ptr<Owned<CUevent>>;

  static Result<std::unique_ptr<Station>> create(CudaSpace& space, const CudaSpace::Home& home,
                                                 std::size_t operations, std::size_t slot_bytes);

  // Nothing for memory that cannot be exported, which takes a slower path.
  std::optional<Share> try_share(const Buffer& memory) const;

  // ---- These touch nothing that changes, and need no lock.

  CudaSpace& space() const { return space_; }
  const Context& context() const { return context_; }
  const GraphOrder& graph_order() const { return graph_order_; }
  int ordinal() const { return ordinal_; }
  // A slot's data has this many bytes and kVectorBytes more.
  std::size_t slot_bytes() const { return slot_bytes_; }
  // Needs the context to be current.
  Status launch(const Grid& grid, CUstream stream) const;
  // Why no kernel of the context will run any more, or success.
  Status find_fault() const;
  // Waits for all work in the context, of which a dead one has none.
  Status synchronize() const;

  // ---- These make no call of the driver.

  Depot& depot() const { return depot_; }
  const std::optional<Share>& depot_share() const { return depot_share_; }
  bool has_room() const { return !free_mailboxes_.empty(); }
  // For an operation that has `size_bytes` on the GPU. Needs has_room().
  Grid take_grid(std::size_t size_bytes);
  void give_back(const Grid& grid) { free_mailboxes_.push_back(grid.mailboxes); }
  bool has_slot() const { return !free_slots_.empty(); }
  Slot take_slot();
  void give_back(const Slot& slot) { free_slots_.push_back(slot); }
  std::size_t spare_notepads() const { return free_notepads_.size(); }
  Notepad* take_notepad();
  void give_back(Notepad* notepad) { free_notepads_.push_back(notepad); }
  Event take_event();
  void give_back(Event event) { free_events_.push_back(std::move(event)); }
  // Ends the kernels that run, and all that will.
  void close();

  // Frees the kernel and the pinned memory, for a caller who knows that no launch is left in a graph.
  void release();

 private:
  static constexpr std::size_t kSlots = 2 * kMostBlocks;

  Station(CudaSpace& space, const CudaSpace::Home& home, std::size_t slot_bytes)
      : space_(space),
        context_(*home.context),
        depot_(*home.depot),
        slot_bytes_(slot_bytes),
        graph_order_(context_) {}
  Status load_kernel();
  Status pin_memory(std::size_t operations);

  CudaSpace& space_;
  const Context& context_;
  Depot& depot_;
  std::optional<Share> depot_share_;
  std::size_t slot_bytes_;
  CUdevice ordinal_ = 0;
  CUmodule module_ = nullptr;
  CUfunction kernel_ = nullptr;
  std::span<std::byte> pinned_;
  Owned<CUstream> idle_stream_;  // runs no kernel; a query of it tells of a kernel's fault
  GraphOrder graph_order_;
  std::span<Mailbox> mailboxes_;
  Segment* slot_segments_ = nullptr;
  std::vector<Mailbox*> free_mailboxes_;
  std::vector<Slot> free_slots_;
  std::vector<Notepad*> free_notepads_;
  std::vector<Event> free_events_;
};

}  // namespace weft::device::stream
