#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "host/layout/layout_cache.h"
#include "host/rma/messages.h"

namespace weft::rma {

class Core;
class Service;

// The target's side of messages.h. As a Task it polls the locks that origins wait for.
class Responder final : private Task {
 public:
  explicit Responder(Service& service);

  void on_layout(Peer source, const LayoutHeader& header, Bytes payload);
  void on_access(Peer source, const AccessHeader& header, Bytes payload);
  void on_command(Peer source, const Command& command);
  void on_peer_lost(Peer peer);
  // True if any wait has ended.
  bool grant_locks();

  std::uint64_t layouts_received() const { return layouts_received_; }

 private:
  struct Origin {
    LayoutCache layouts;
    std::vector<std::byte> partial_layout;
    Status refusal;  // of the access whose parts are arriving
    std::unordered_map<WindowId, Status> unreported_refusals;
  };
  struct Waiter {
    Peer source;
    Command command;
    Claim claim;
  };

  bool advance() override;
  Origin& origin_of(Peer source);
  Status carry_out(Peer source, const AccessHeader& header, Bytes payload);
  void act(Peer source, const AccessHeader& header, Bytes payload, Control& control, const View& target);
  void on_command(Peer source, const Command& command, Core& core);
  bool try_to_grant(Waiter& waiter);
  void answer(Peer source, std::uint64_t ticket, std::uint64_t position, Bytes payload);
  void answer(Peer source, std::uint64_t ticket, const Status& outcome);

  Service& service_;
  Lane& lane_;
  std::vector<std::unique_ptr<Origin>> origins_;  // by slot
  std::list<Waiter> waiters_;
  std::vector<std::byte> result_;
  std::uint64_t layouts_received_ = 0;
};

}  // namespace weft::rma
