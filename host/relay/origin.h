#pragma once

#include <list>
#include <map>
#include <set>
#include <unordered_map>

#include "host/relay/wire.h"

namespace weft::relay {

// The sending end of the protocol in wire.h. It is a task while it has work, and polls its own copies.
class Origin final : private Task {
 public:
  explicit Origin(Lane& lane) : lane_(lane) {}

  void offer(Peer peer, HandlerId handler, Bytes header, const View& payload, Completion& sent);
  // Takes over an offer of the transport's, as if `pull` had come for it.
  void adopt(Peer peer, const View& payload, Completion& sent, const Command& pull);
  // Of an open offer to this process itself.
  const View& payload_of(std::uint64_t ticket) const { return offered_.at(ticket).payload; }

  void on_command(Peer source, const Command& command, Bytes payload);
  void on_peer_lost(Peer peer);

 private:
  struct Offered {
    Peer peer;
    View payload;
    Completion* sent;
    Buffer trial_cell;
  };

  struct Piece {
    std::size_t offset = 0;
    std::size_t size_bytes = 0;
    LeasePtr slot;  // null if the piece leaves from the payload itself
    bool is_in_depot = false;
    bool is_announced = false;
    bool is_taken = false;
    Completion step;  // the copy to the slot, and then the offer
  };

  struct Pulled {
    Offered offered;
    Command pull;
    std::size_t issued_bytes = 0;
    std::list<Piece> pieces;
    Status status;

    bool has_more() const { return status.ok() && issued_bytes != offered.payload.size; }
  };

  struct Trial {
    Peer peer;
    Command answer;
    Completion read;
  };

  void add_shares(Description& description, std::vector<std::byte>& layout, Offered& offered);
  void tell_of_freed_memory(Sharing& sharing);
  void start_trial(const Offered& offered, const Command& request);
  void start_pulled(const Offered& offered, const Command& pull);
  void on_taken(Peer source, const Command& command, const Status& outcome);

  bool advance() override;
  bool answer_trials();
  bool advance_queue(std::list<Pulled>& queue);
  void start_piece(Pulled& pulled);
  bool advance_pieces(Pulled& pulled);
  Status announce(Pulled& pulled, Piece& piece);
  void finish(Pulled& pulled);
  void wake();

  Lane& lane_;
  std::uint64_t tickets_ = 0;
  std::unordered_map<std::uint64_t, Offered> offered_;
  std::map<Peer, std::list<Pulled>> pulled_;
  std::list<Trial> trials_;
  std::set<Peer> sharers_;  // who may have mapped our memory
};

}  // namespace weft::relay
