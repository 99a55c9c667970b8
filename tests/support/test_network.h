#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/base/descriptor.h"
#include "host/base/function_ref.h"
#include "host/engine/transport.h"

namespace weft::test {

// Carries packets between the TestTransports of one process, in order for each pair. It is thread-safe.
class TestNetwork {
 public:
  struct Packet {
    enum class Kind { kMessage, kOffer, kAccepted, kDeclined, kData };

    Kind kind = Kind::kMessage;
    HandlerId handler = 0;
    std::string header;
    std::string payload;
    Offer offer;
    std::uint32_t delay_polls = 0;  // of the target, once the packet is next in line
  };

  explicit TestNetwork(std::uint64_t seed) : seed_(seed) {}

  std::uint64_t seed() const { return seed_; }

  // Cuts a process off, so that it and its peers lose each other. What is on its way still arrives.
  void drop(ProcessId process);
  // Does the same once the process has sent a number of packets, below `limit`, that the seed picks.
  void drop_within(ProcessId process, std::uint64_t limit);

  // ---- For TestTransport

  // Gives a descriptor that is readable while there is news for the process.
  int attach(ProcessId process);
  void send(ProcessId source, ProcessId target, Packet packet);
  std::size_t queued(ProcessId source, ProcessId target);
  // Counts as one poll of `target`.
  std::optional<Packet> take(ProcessId source, ProcessId target);
  // Those that have packets on the way to `target`.
  std::vector<ProcessId> senders_to(ProcessId target);
  // Whether nothing more will ever come from `source`.
  bool has_ended(ProcessId source, ProcessId target);
  // Forgets the news so far. False if packets are on the way.
  bool arm(ProcessId process);

  // ---- For TestAccess

  // Gives a new number, which counts as exposed until it is withdrawn.
  std::uint64_t expose();
  void withdraw(std::uint64_t exposure);
  // Runs `action` while the exposure lasts. False if it has ended, or the two processes are cut off.
  bool touch(ProcessId origin, ProcessId owner, std::uint64_t exposure, FunctionRef<void()> action);

 private:
  struct Station {
    Descriptor doorbell;
    bool armed = false;
    bool dropped = false;
    std::optional<std::uint64_t> packets_before_drop;
    std::map<ProcessId, std::deque<Packet>> inbound;  // holds no empty queue
  };

  bool is_cut(ProcessId source, ProcessId target);
  void drop_locked(ProcessId process);
  static void ring(Station& station);

  std::uint64_t seed_;
  std::mutex mutex_;
  std::map<ProcessId, Station> stations_;
  std::set<std::uint64_t> exposures_;
  std::uint64_t exposure_count_ = 0;
};

}  // namespace weft::test
