#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "host/base/status.h"
#include "host/engine/completion.h"
#include "host/memory/buffer.h"
#include "host/peers/peer.h"

namespace weft {

// Memory that a transport's peers may reach. This and the memory must stay until every peer has flushed its
// puts and finished its gets, or is lost: a later access breaks the link, or writes to the freed memory.
class Exposure {
 public:
  virtual ~Exposure() = default;

  // Opaque bytes for RemoteAccess::reach().
  virtual std::string key() const = 0;
};

// A peer's exposed memory. Addresses are the peer's own, and the caller has checked them. Operations are
// ordered neither among themselves nor with messages. Each completion runs in poll() or before the call
// returns, with Code::kPeerDied if the peer is lost, also if this object is gone by then. They may need the
// target's progress.
class RemoteMemory {
 public:
  virtual ~RemoteMemory() = default;

  // Whether the next two take a local buffer that is not on the host.
  virtual bool carries(const Buffer& /*local*/) { return false; }

  // Both return false, with nothing started, when resources are short: try again after poll(). `sent` means
  // that `source` is free.
  virtual bool try_put(std::uint64_t address, const Buffer& source, Completion& sent) = 0;
  virtual bool try_get(const Buffer& destination, std::uint64_t address, Completion& received) = 0;
  // Completes once all earlier puts through this object are in the peer's memory.
  virtual void flush(Completion& flushed) = 0;
};

// The part of a Transport that reaches memory with no handler at the target. It outlives what it makes.
class RemoteAccess {
 public:
  // Code::kUnsupported for memory off the host that only active messages can reach.
  virtual Result<std::unique_ptr<Exposure>> expose(const Buffer& memory) = 0;
  // `owner` is connected. Code::kUnsupported if the key is empty, as for empty memory, or if this peer is
  // better served by active messages.
  virtual Result<std::unique_ptr<RemoteMemory>> reach(Peer owner, std::string_view key) = 0;

 protected:
  ~RemoteAccess() = default;
};

}  // namespace weft
