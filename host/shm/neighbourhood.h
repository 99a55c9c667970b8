#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/base/descriptor.h"
#include "host/peers/peer.h"
#include "host/shm/door.h"
#include "host/shm/doorbell.h"
#include "host/shm/mailbox.h"
#include "host/shm/segment.h"

namespace weft::shm {

// The processes that this one can share memory with: reaching their memory, waking them, and noticing their
// end. A Peer that is passed here has been added.
class Neighbourhood {
 public:
  struct Shared {
    Segment segment;
    SegmentHandle handle;
  };

  static Result<std::unique_ptr<Neighbourhood>> open(const Settings& settings);
  Neighbourhood(const Neighbourhood&) = delete;
  Neighbourhood& operator=(const Neighbourhood&) = delete;
  ~Neighbourhood();

  // The neighbours take this for the end of the process.
  void close();

  std::string address() const;
  Status add(Peer peer, std::string_view address);
  bool has(Peer peer) const { return index_of(peer) < neighbours_.size() && neighbours_[index_of(peer)]; }
  // Whether a neighbour had to be asked for a segment.
  bool had_to_ask() const { return had_to_ask_; }

  Mailbox own_mailbox() const { return {mailbox_.segment.data(), settings_}; }
  Mailbox mailbox(Peer peer) const;
  Doorbell doorbell(Peer peer) const;

  // Neighbours can open the segment until it is withdrawn.
  Result<Shared> share(std::size_t size_bytes);
  void withdraw(const SegmentHandle& handle) { door_.withdraw(handle.id); }
  Result<Segment> open_shared(Peer owner, const SegmentHandle& handle);
  // Empty where that would need the owner.
  Segment open_without_asking(Peer owner, const SegmentHandle& handle) const;

  bool is_self(Peer peer) const;
  // Until read_memory() has failed.
  bool may_read(Peer owner) const;
  // Copies from another neighbour's private memory. False where the system forbids it.
  bool read_memory(Peer owner, std::uint64_t address, std::span<std::byte> destination);

  // Readable when the door has a note or a neighbour's process has ended.
  int events_descriptor() const { return events_.get(); }
  // Answers the door, and gives the neighbours that have gone since the last call.
  std::vector<Peer> take_departures();

 private:
  struct Address;
  struct Neighbour;

  Neighbourhood(const Settings& settings, Door door, Descriptor events);
  Result<Segment> open_segment(const Neighbour& owner, const SegmentHandle& handle);
  bool watch(int descriptor, std::uint64_t token);

  Settings settings_;
  Door door_;
  Descriptor events_;
  Shared mailbox_;
  std::uint64_t pid_namespace_;
  std::uint64_t net_namespace_;
  std::vector<std::unique_ptr<Neighbour>> neighbours_;  // by slot
  std::vector<Peer> present_;                           // those that were added and have not gone
  bool had_to_ask_ = false;
};

}  // namespace weft::shm
