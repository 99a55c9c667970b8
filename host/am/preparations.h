#pragma once

#include <optional>
#include <thread>
#include <vector>

#include "host/am/sender.h"

namespace weft::am {

// What a prepare asks for.
struct Wish {
  HandlerKey handler{};
  Kind kind = Kind::kMedium;  // or long
  std::size_t argument_bytes = 0;
  std::size_t least_bytes = 0;
  std::size_t most_bytes = 0;
  std::byte* own = nullptr;  // the caller's buffer of `most_bytes`, if it brings one
  MemorySpace* own_space = nullptr;
  bool immediate = false;
};

// What it gets. The serial is 0 if an immediate call found resources short.
struct Grant {
  std::uint64_t serial = 0;
  std::span<std::byte> buffer;
};

// Messages between their prepare and their commit. Each thread may have one, and so may the handler or the
// errand that is running.
class Preparations {
 public:
  Preparations(Core& core, Sender& sender) : core_(core), sender_(sender) {}

  bool empty() const { return open_.empty(); }
  // Fails if the caller has one. It may be holding up all else that goes to its peer.
  Status check_none_here() const;
  static Status none_prepared();

  Result<Grant> prepare(const Route& route, const Wish& wish);
  Result<Route> route_of(std::uint64_t serial);
  // A commit that fails for its size, or for being in a handler, leaves the message prepared. A buffer of
  // the caller's is free on return, or else when `sent` completes.
  Status commit(std::uint64_t serial, std::size_t size_bytes, Bytes arguments, const Place& place,
                JointRequest* sent);
  // Gives back all that it holds, unless it has ended.
  void drop(std::uint64_t serial);
  // After a handler or an errand.
  void drop_those_of_progress();
  void drop_all();

 private:
  struct Preparation {
    std::uint64_t serial = 0;
    std::thread::id thread;
    bool is_of_progress = false;
    Route route;
    Wish wish;
    bool has_credit = false;
    std::span<std::byte> buffer;
    std::optional<Reservation> reservation;
    std::unique_ptr<std::byte[]> storage;
  };
  using Iterator = std::vector<Preparation>::iterator;

  Iterator find(std::uint64_t serial);
  Preparation take(Iterator place);
  bool try_acquire(Preparation& preparation);
  void release(Preparation& preparation);
  Status allocate(Preparation& preparation);
  std::size_t size_to_grant(const Preparation& preparation);
  bool wants_reservation(const Preparation& preparation);

  Core& core_;
  Sender& sender_;
  std::vector<Preparation> open_;
  std::uint64_t count_ = 0;
};

}  // namespace weft::am
