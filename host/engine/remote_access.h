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

// Memory that a transport's peers may reach, for as long as this lives.
class Exposure {
 public:
  virtual ~Exposure() = default;

  // Opaque bytes for RemoteAccess::reach().
  virtual std::string key() const = 0;
};

// A peer's exposed memory. Addresses are the peer's own, and the caller has checked them. Operations are
// ordered neither among themselves nor with messages. Each completion runs in poll() or before the call
// returns, with Code::kPeerDied if the peer is lost.
class RemoteMemory {
 public:
  virtual ~RemoteMemory() = default;

  // Both return false, with nothing started, when resources are short. `sent` means that `source` is free.
  virtual bool try_put(std::uint64_t address, const Buffer& source, Completion& sent) = 0;
  virtual bool try_get(const Buffer& destination, std::uint64_t address, Completion& received) = 0;
  // Completes once all earlier puts through this object are in the peer's memory.
  virtual void flush(Completion& flushed) = 0;
};

// The part of a Transport that reaches memory with no handler at the target. It outlives what it makes.
class RemoteAccess {
 public:
  virtual Result<std::unique_ptr<Exposure>> expose(const Buffer& memory) = 0;
  // `owner` is connected.
  virtual Result<std::unique_ptr<RemoteMemory>> reach(Peer owner, std::string_view key) = 0;

 protected:
  ~RemoteAccess() = default;
};

}  // namespace weft
