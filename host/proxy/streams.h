#pragma once

#include <memory>
#include <vector>

#include "host/proxy/outbox.h"
#include "host/proxy/request_ring.h"

namespace weft::proxy {

// Transfers to one target that went around its stream, and that its signals, fences and quiets wait for.
class Detour {
 public:
  // True once all have taken effect. It may add a record that tells the target so.
  virtual bool try_to_finish(Outbox& outbox) = 0;

 protected:
  ~Detour() = default;
};

// Where the result of a record goes.
struct Destination {
  static constexpr std::uint64_t kNoTicket = ~std::uint64_t{0};

  std::byte* address = nullptr;
  std::size_t size_bytes = 0;
  bool is_on_gpu = false;
  std::uint64_t ticket = kNoTicket;  // of the request that is answered when it is there
};

// All that an origin keeps for one target.
struct Stream {
  Stream(Core& core, int target, std::size_t credit_bytes) : outbox(core, target, credit_bytes) {}

  Outbox outbox;
  Detour* detour = nullptr;

  std::uint64_t fences_seen = 0;
  std::uint64_t fenced_place = 0;  // where the stream stood at the latest of them

  Fifo<Destination> destinations;
  Fifo<std::byte> held_results;      // for the GPU, while its ring of orders is full
  std::uint64_t reported_place = 0;  // it counts as acknowledged once no results are held
  bool is_busy = false;
};

// A member's streams to its targets, with their order and their completion. It is told what to add by the
// kernels' requests and by the host's calls.
class Streams {
 public:
  // `ring` is null in a member with no GPU.
  Streams(Core& core, const RequestRing* ring, std::size_t credit_bytes);

  // The stream to a rank, ready for a record that comes after all fences so far. Null if it is not yet.
  [[gnu::always_inline]] Stream* open(int rank) {
    Stream* stream = streams_[static_cast<std::size_t>(rank)].get();
    if (stream != nullptr && stream->is_busy && stream->fences_seen == fence_count_) [[likely]] {
      return stream;
    }
    return prepare(rank);
  }
  // It costs nothing until a stream is next used.
  void fence() { ++fence_count_; }

  // These two add as much as there is room for, and give the number of bytes.
  static std::size_t put(Stream& stream, std::uint16_t window, std::uint64_t offset, Bytes data);
  static std::size_t get(Stream& stream, std::uint16_t window, std::uint64_t offset,
                         const Destination& destination);
  static bool signal(Stream& stream, std::uint8_t change, std::uint64_t index, std::uint64_t value);
  static bool finish_detour(Stream& stream);
  bool finish_detours();

  // Gives the number of a quiet, which covers all that has been added. Detours have been finished. Those that
  // are asked for while one is under way share the next.
  std::uint64_t start_quiet();
  bool has_finished(std::uint64_t quiet) const { return quiets_finished_ >= quiet; }

  void on_reply(int source, std::uint64_t place, Bytes results);
  // Sends the batches, however full they are. True if anything happened.
  bool advance();

 private:
  struct Goal {
    const Outbox* outbox = nullptr;
    std::uint64_t place = 0;
  };
  struct LateAnswer {
    std::uint64_t order_end = 0;
    std::uint64_t ticket = 0;
  };

  Stream* prepare(int rank);
  std::size_t deliver(Stream& stream, Bytes results);
  bool advance(Stream& stream);
  bool has_retired(std::uint64_t order_end) const {
    return order_end == 0 || core_.orders->retired() >= order_end;
  }
  bool give_late_answers();
  bool advance_quiets();

  Core& core_;
  const RequestRing* ring_;
  std::size_t credit_bytes_;
  std::vector<std::unique_ptr<Stream>> streams_;  // by rank; null until it is used
  std::vector<Stream*> busy_;                     // all that have anything unacknowledged
  std::uint64_t fence_count_ = 0;

  std::uint64_t results_order_end_ = 0;  // the orders before it include all that write results
  Fifo<LateAnswer> late_answers_;

  std::uint64_t quiets_wanted_ = 0;
  std::uint64_t quiets_begun_ = 0;
  std::uint64_t quiets_finished_ = 0;
  // What the quiet that has begun waits for: its goals, and then the orders that write their results.
  std::vector<Goal> goals_;
  std::optional<std::uint64_t> goal_order_end_;
};

}  // namespace weft::proxy
