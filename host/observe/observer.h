#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "host/peers/peer.h"

namespace weft {

// The way that an operation took, or something that happened to it. The origin notes it, unless marked.
enum class Protocol : std::uint8_t {
  kTaggedEager,
  kTaggedRendezvous,
  kActiveShort,
  kActiveMedium,
  kActiveLong,
  kActiveRendezvous,
  kActiveReply,
  kPutMapped,   // by loads and stores
  kPutNetwork,  // by the network's RMA
  kPutMessage,  // by active messages
  kGetMapped,
  kGetNetwork,
  kGetMessage,
  kAtomicMapped,
  kAtomicNetwork,
  kAtomicMessage,
  kSharedCollective,  // its peer is this process
  kTaggedArrived,     // at the target: a tagged message or its header came
  kTaggedUnexpected,  // at the target: it came before its receive
  kActiveHandled,     // at the target: a handler ran
  kGpuOneCopy,        // at the target, these three: the path of a payload in GPU memory
  kGpuDepot,
  kGpuStaged,
  kKernelRequest,  // of a kernel, through the proxy
  kKernelBatch,    // a message that carries some
  kWaitedForCredit,
  kBacklogged,  // the transport had no room
};
constexpr std::size_t kProtocolCount = static_cast<std::size_t>(Protocol::kBacklogged) + 1;

class Recorder;

// Where the engine says what it does. While it is off, that costs one branch. Used under the lane's lock.
class Observer {
 public:
  Observer();
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer();

  bool is_on() const { return recorder_ != nullptr; }
  // Counts and traces one operation.
  void note(Peer peer, Protocol protocol, std::size_t size_bytes) {
    if (is_on()) [[unlikely]] {
      record(peer, protocol, size_bytes);
    }
  }

  // Turns it on for good, unless it is on.
  Recorder& turn_on();
  // Null while it is off.
  Recorder* recorder() const { return recorder_.get(); }

 private:
  [[gnu::cold]] void record(Peer peer, Protocol protocol, std::size_t size_bytes);

  std::unique_ptr<Recorder> recorder_;
};

// Traces its own lifetime, on the thread that made it. It begins and ends under the lane's lock.
class TraceSpan {
 public:
  TraceSpan(Observer& observer, const char* static_name) : recorder_(observer.recorder()) {
    if (recorder_ != nullptr) [[unlikely]] {
      mark_ = begin(*recorder_, static_name);
    }
  }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;
  ~TraceSpan() {
    if (recorder_ != nullptr) [[unlikely]] {
      end(*recorder_, mark_);
    }
  }

 private:
  [[gnu::cold]] static std::size_t begin(Recorder& recorder, const char* static_name);
  [[gnu::cold]] static void end(Recorder& recorder, std::size_t mark);

  Recorder* recorder_;
  std::size_t mark_ = 0;
};

}  // namespace weft
