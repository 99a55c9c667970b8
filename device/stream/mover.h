#pragma once

#include <list>
#include <optional>
#include <vector>

#include "device/stream/kernel_sharing.h"
#include "host/memory/memory_space.h"

namespace weft::device::stream {

// The host's side of mailbox.h for one operation. It is the space of that operation's GPU buffers, so the
// engine's copies become orders to the waiting kernel, and need no call of the driver.
class Mover final : public MemorySpace {
 public:
  // The operation has `size_bytes` on the GPU, and the station has room.
  Mover(Station& station, std::size_t size_bytes, const std::optional<Share>& source_share);
  Mover(const Mover&) = delete;
  Mover& operator=(const Mover&) = delete;
  ~Mover() override { station_.give_back(grid_); }

  // Not "CUDA", which a transport would copy on a stream of its own.
  std::string_view name() const override { return "stream-ordered CUDA"; }
  bool owns(const void* address) override { return station_.space().owns(address); }
  void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) override;
  Sharing* sharing() override { return &sharing_; }

  Station& station() const { return station_; }
  const Station::Grid& grid() const { return grid_; }

  // Whether a launch of the kernel has begun.
  bool has_arrived() const;
  // Moves the copies on. True if anything happened.
  bool advance();
  // Sends away the blocks that have arrived. True once that is all of them; the next launch may then come.
  bool dismiss();
  // For a kernel that has died. All copies fail, from now on too.
  void fail(const Status& fault) { fault_ = fault; }
  const Status& fault() const { return fault_; }

 private:
  struct Job {
    Spot to;
    Spot from;
    std::size_t size_bytes = 0;
    Completion* completion = nullptr;
    std::size_t issued_bytes = 0;
    std::size_t copied_bytes = 0;
  };

  struct Piece {
    Job* job = nullptr;
    Slot slot;
    std::size_t to_offset = 0;
    std::byte* staged = nullptr;  // in the slot; unused if both sides are on a GPU
    std::size_t size_bytes = 0;
  };

  struct Block {
    Mailbox* mailbox = nullptr;
    std::uint64_t orders = 0;
    std::optional<Piece> piece;
    bool is_dismissed = false;

    bool is_asking() const;
    void order(std::uint8_t slot, std::size_t segments);
  };

  bool reaches(const Spot& spot) const;
  void issue(Job& job, Block& block);
  void retire(Block& block);
  bool complete_jobs();

  Station& station_;
  KernelSharing sharing_;
  Station::Grid grid_;
  std::vector<Block> blocks_;
  std::list<Job> jobs_;
  Status fault_;
};

}  // namespace weft::device::stream
