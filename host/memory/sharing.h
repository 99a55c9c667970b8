#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "host/base/status.h"
#include "host/layout/view.h"
#include "host/peers/peer.h"

namespace weft {

// What a neighbour needs in order to map some memory. Only the space reads it.
struct Share {
  std::array<std::uint64_t, 16> words{};
};

// Memory that stays valid while this object lives.
class Lease {
 public:
  explicit Lease(const Buffer& buffer) : buffer_(buffer) {}
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  virtual ~Lease() = default;

  const Buffer& buffer() const { return buffer_; }

 private:
  Buffer buffer_;
};

using LeasePtr = std::unique_ptr<Lease>;

// The part of a MemorySpace that moves data between processes. A space may have several devices; `beside` is
// an address in the space that names the one to use. Handlers may make every call.
class Sharing {
 public:
  enum class Place : std::uint8_t {
    kDepot,  // on the device, in memory that neighbours can always map
    kHost,   // in host memory that the device copies to and from at full speed
  };

  static constexpr std::size_t kTrialCells = 512;

  // Room for one piece of a transfer; null while all are taken.
  virtual LeasePtr take_slot(Place place, const void* beside) = 0;
  virtual std::size_t slot_bytes() const = 0;
  // kTrialCells words in the depot, to which neighbours may write.
  virtual Result<Buffer> trial_cells(const void* beside) = 0;

  // Fails, with the reason, for memory that cannot be exported.
  virtual Result<Share> share(const Buffer& memory) = 0;
  // The shared memory, for copies with the device of `beside`. Code::kOutOfResources means not this time.
  virtual Result<LeasePtr> map(Peer owner, const Share& share, const void* beside) = 0;
  // The same for all shares and addresses on one pair of devices.
  virtual std::uint64_t link_of(const Share& share, const void* beside) = 0;
  // Shared memory that the program has since freed. It stays in use until those who mapped it forget it.
  virtual std::vector<Share> take_freed() = 0;
  // Both close mappings as they fall idle: all of a peer's, or those of one share's allocation.
  virtual void forget(Peer owner) = 0;
  virtual void forget(Peer owner, const Share& share) = 0;

  // Whose forget() to call later on, for a space that lasts only as long as one operation.
  virtual Sharing& lasting() { return *this; }

 protected:
  ~Sharing() = default;
};

}  // namespace weft
