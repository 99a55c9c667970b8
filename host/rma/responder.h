#pragma once

#include <list>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "host/layout/layout_cache.h"
#include "host/rma/backlog.h"

namespace weft::rma {

class Service;

// The target's side of messages.h. As a Task it advances the backlogs, and polls the locks that origins wait
// for.
class Responder final : private Task, private Backlog::Client {
 public:
  explicit Responder(Service& service);

  void on_layout(Peer source, const LayoutHeader& header, Bytes payload);
  // The operand is the payload, unless there is an offer.
  void on_access(Peer source, const AccessHeader& header, Bytes payload, const Offer* offer);
  void on_command(Peer source, const Command& command);
  void on_peer_lost(Peer peer);
  // True if any wait has ended.
  bool grant_locks();

  std::uint64_t layouts_received() const { return layouts_received_; }

 private:
  struct Origin {
    Origin(Lane& lane, Peer peer) : backlog(lane, peer) {}

    LayoutCache layouts;
    std::vector<std::byte> partial_layout;
    Status refusal;  // of the access whose parts are arriving
    std::unordered_map<WindowId, Status> unreported_failures;
    Backlog backlog;
    // Those in which a put or an accumulate has failed since the last flush. No signal may vouch for it.
    std::unordered_set<WindowId> spoilt_windows;
  };
  struct Waiter {
    Peer source;
    Command command;
    Claim claim;
  };

  bool advance() override;
  Origin& origin_of(Peer source);
  Backlog& backlog_to_add_to(Origin& origin);
  Status admit(Peer source, const AccessHeader& header, std::size_t operand_bytes, Site& site);
  void act(Peer source, const AccessHeader& header, Bytes payload, const Site& site);
  void give_notice(Peer source, const AccessHeader& header, Region& region);
  void report(Peer source, const AccessHeader& header, const Status& failure);
  void on_ended(Peer source, const DeferredPart& part) override;
  void on_reached(Peer source, const Command& command) override;
  void on_command(Peer source, const Command& command, Core& core);
  bool try_to_grant(Waiter& waiter);
  void answer(Peer source, std::uint64_t ticket, std::uint64_t position, Bytes payload);
  void answer(Peer source, std::uint64_t ticket, const Status& outcome);

  Service& service_;
  Lane& lane_;
  std::vector<std::unique_ptr<Origin>> origins_;  // by slot
  std::vector<Backlog*> backlogs_;                // those that are not empty
  std::list<Waiter> waiters_;
  std::vector<std::byte> result_;
  std::uint64_t layouts_received_ = 0;
};

}  // namespace weft::rma
