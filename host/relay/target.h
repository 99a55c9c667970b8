#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "host/layout/flat_layout.h"
#include "host/memory/memory_space.h"
#include "host/relay/origin.h"

namespace weft::relay {

// The receiving end of the protocol in wire.h. It is a task while it has work, and polls its own copies.
class Target final : private Task {
 public:
  Target(Lane& lane, const Origin& own_origin) : lane_(lane), own_origin_(own_origin) {}

  // Keeps the description until the offer is answered.
  Offer on_offered(Peer source, Bytes message);
  // Of the relay's offers, and of the transport's if it cannot reach the destination.
  void accept(Peer source, const Offer& offer, const View& destination, Completion& received);
  void decline(Peer source, const Offer& offer);

  void on_command(Peer source, const Command& command, Bytes payload);
  void on_piece_offer(Peer source, const Command& command, const Offer& offer);
  void on_peer_lost(Peer peer);

  // What a redirect's token stands for.
  static Command pull_of(std::uint64_t token);

 private:
  struct Offered {
    Peer peer;
    Description description;
    LayoutPtr layout;
  };

  // Some bytes on their way to the destination.
  struct Piece {
    Command origin;  // kPiece if the origin waits for a kTaken
    std::size_t size_bytes = 0;
    LeasePtr source;
    bool needs_copy = false;  // from `source`, once the transport has filled it
    Completion step;
  };

  struct Accepted {
    enum class State : std::uint8_t {
      kUndecided,
      kLoadingTrial,
      kWritingTrial,
      kAwaitingTrial,
      kFetching,
      kReceiving
    };

    std::uint64_t ticket = 0;
    Offered offered;
    View destination;
    Completion* received = nullptr;
    State state = State::kUndecided;
    LeasePtr trial_cell;  // which keeps the origin's depot mapped
    std::uint64_t link = 0;
    std::list<Piece> pieces;
    std::size_t landed_bytes = 0;
    Status status;
    bool is_pulled = false;
    bool is_given_up = false;  // no more pieces will come

    bool is_writing_trial() const { return state == State::kLoadingTrial || state == State::kWritingTrial; }
  };

  enum class Trust : std::uint8_t { kUnknown, kProved, kNone };

  // ---- Choosing the path (target_paths.cpp)

  void choose_path(Accepted& accepted);
  Trust map_depot(Accepted& accepted);
  void start_trial(Accepted& accepted);
  void continue_trial(Accepted& accepted, Piece& piece);
  std::uint64_t trial_value(const Accepted& accepted) const;
  void on_seen(Accepted& accepted, std::uint64_t value, const Status& outcome);
  void distrust(const Accepted& accepted, std::string_view reason);
  bool try_fetch(Accepted& accepted);
  void fetch(Accepted& accepted, const Spot& from, LeasePtr mapping);
  void pull(Accepted& accepted, bool maps_depot);

  // ---- Moving the bytes (target.cpp)

  void accept_of_transport(Accepted& accepted, const Offer& offer);
  void land(Accepted& accepted, const Command& origin, const Offer& offer);
  void copy_from_depot(Accepted& accepted, const Command& origin, const Share& share);
  bool advance() override;
  bool advance_pieces(Accepted& accepted);
  void end_piece(Accepted& accepted, const Piece& piece);
  Status here(const Status& status) const;

  Lane& lane_;
  const Origin& own_origin_;
  std::uint64_t tickets_ = 0;
  std::unordered_map<std::uint64_t, Offered> offered_;
  std::map<std::uint64_t, Accepted> accepted_;
  Sharing* sharing_ = nullptr;  // through which we have mapped anything
  std::map<std::pair<Peer, std::uint64_t>, Trust> trust_;
  std::set<Peer> on_trial_;  // each has one cell for us
  bool has_reported_ = false;
};

}  // namespace weft::relay
