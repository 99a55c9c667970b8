#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "host/messaging/messenger.h"
#include "host/rma/terms.h"

namespace weft::shm {
class Neighbourhood;
}

namespace weft::rma {

class Core;
class Outbox;
class Responder;

// What all windows of a lane share. As a Task it frees destroyed windows once nothing needs them.
class Service final : private Handler, private Task {
 public:
  // `neighbourhood` is null where nothing goes through shared memory.
  Service(Messenger& messenger, shm::Neighbourhood* neighbourhood);
  ~Service() override;

  // This process's memory in a window; nothing if it has no such window, or no longer.
  std::optional<Buffer> local_memory(WindowId id) const;
  // While this is held, an open window that is destroyed keeps the memory that it allocated.
  std::shared_ptr<void> pin(WindowId id) const;
  // For a process that is finalizing: its windows refuse further accesses, and give up their locks. Waits
  // until their own accesses have landed, which its goodbye must not overtake.
  void close();

  std::size_t window_count() const { return cores_.size(); }
  std::uint64_t layouts_received() const;

  // ---- For the rest of host/rma

  Messenger& messenger() const { return messenger_; }
  Lane& lane() const { return messenger_.lane(); }
  shm::Neighbourhood* neighbourhood() const { return neighbourhood_; }
  Outbox& outbox(Peer peer);
  void grant_locks();
  // Answers a kWatch of this process, which is `rank` in that window.
  void report_gone(Peer watcher, WindowId id, int rank);

  Core& adopt(std::unique_ptr<Core> core);
  void retire(Core& core);
  // Both give null if there is none. The first also finds one that is closed.
  Core* find(WindowId id) const;
  Core* find_open(WindowId id) const;

 private:
  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override;
  bool advance() override;

  Messenger& messenger_;
  shm::Neighbourhood* neighbourhood_;
  std::vector<std::unique_ptr<Outbox>> outboxes_;  // by slot
  std::unique_ptr<Responder> responder_;
  std::unordered_map<WindowId, std::unique_ptr<Core>> cores_;
  std::vector<WindowId> retired_;
  bool is_finalizing_ = false;
};

}  // namespace weft::rma
