#pragma once

// Finds accesses of different blocks that the PTX memory model leaves unordered. The lanes of a warp count as
// one thread, and each warp has three sets of accesses:
//
//   known      those that happen before its next one
//   released   what it knew at its last releasing fence, for each scope
//   received   the messages of the strong writes that its strong reads have seen, for each scope
//
//        release fence            strong write          strong read           acquire fence
//   known ----------> released -----------> message -----------> received -----------> known
//
// st.release is a fence and a write, ld.acquire a read and a fence. A read-modify-write passes on the message
// that it found, and a barrier pools the sets of the block's warps.
//
// The host and its copies are invisible, so they are taken to acquire every release and every kernel's end. A
// new kernel knows all of that, and so does the message of a value that no kernel can be shown to have
// written.
//
// A multicast address is an alias of the bytes behind it. An access through one address and a later one
// through the other also need an alias fence in between. Any will do that came after the first and that the
// second knows.

#include <array>
#include <memory>
#include <vector>

#include "tests/gpusim/ordering/history.h"

namespace weft::gpusim {

// Never changed, so that warps can share it.
using SharedClock = std::shared_ptr<const VectorClock>;

// One launch's part in the history, from its start to its end.
class LaunchOrder {
 public:
  LaunchOrder(History& history, int card, std::string_view kernel);
  LaunchOrder(const LaunchOrder&) = delete;
  LaunchOrder& operator=(const LaunchOrder&) = delete;
  ~LaunchOrder();

  History& history() const { return history_; }
  int card() const { return card_; }
  Agent agent() const { return agent_; }
  const SharedClock& known_at_start() const { return known_at_start_; }

 private:
  History& history_;
  int card_;
  Agent agent_;
  SharedClock known_at_start_;
};

class BlockOrder {
 public:
  enum Set : std::uint8_t {
    kKnown,
    kReleasedToCard,
    kReleasedToSystem,
    kReceivedOnCard,
    kReceivedInSystem,
    kSets
  };

  struct WarpOrder {
    Agent agent;
    std::array<SharedClock, kSets> sets;
    std::uint32_t message = 0;  // of the released sets, once it is posted

    void add(Set set, const VectorClock& clock);
  };

  BlockOrder(const LaunchOrder& launch, std::size_t warps) : launch_(launch), warps_(warps) {}

  void start(std::uint64_t index);
  // A barrier, or any other synchronisation within the block: it counts for all of its warps.
  void synchronize();
  void release(std::uint32_t warp, Reach reach);
  void acquire(std::uint32_t warp, Reach reach);
  void fence_aliases(std::uint32_t warp);

  const LaunchOrder& launch() const { return launch_; }
  Agent agent() const { return agent_; }
  WarpOrder& warp(std::uint32_t index) { return warps_[index]; }

 private:
  const LaunchOrder& launch_;
  Agent agent_;
  LogicalTime synchronized_at_ = 0;
  std::vector<WarpOrder> warps_;
};

}  // namespace weft::gpusim
