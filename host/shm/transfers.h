// The large payloads between this process and one neighbour:
//
//   origin                                   target
//   offered(ticket, address, size) --------> accept: reads the origin's memory, one copy
//                                  <-------- fetched(ticket)
//   or, where that is forbidden or slower, or a side is not contiguous:
//                                  <-------- pulled(ticket)
//   piece, piece, ...              --------> two copies that overlap; payloads come in the order pulled

#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "host/engine/transport.h"
#include "host/shm/neighbourhood.h"
#include "host/shm/outlet.h"

namespace weft::shm {

class Transfers {
 public:
  Transfers(Peer peer, Outlet& outlet, Neighbourhood& neighbourhood, std::size_t piece_bytes)
      : peer_(peer), outlet_(outlet), neighbourhood_(neighbourhood), piece_bytes_(piece_bytes) {}

  bool try_offer(HandlerId handler, Bytes header, const View& payload, Completion& sent);
  void accept(const Offer& offer, const View& destination, Completion& received, bool is_crowded);
  void decline(const Offer& offer) { reply(kDeclined, offer.ticket); }
  void redirect(const Offer& offer, std::uint64_t token) { reply(kRedirected, offer.ticket, token); }

  // Takes any of the messages drawn above.
  void on_message(const Message& message, TransportClient& client);

  bool has_unsent() const { return !replies_.empty() || !outgoing_.empty(); }
  // True if anything was sent.
  bool send_more();
  void fail_all();

 private:
  struct Transfer {
    View view;
    Completion* completion;
    std::size_t moved_bytes = 0;
  };
  struct Reply {
    HandlerId kind;
    std::uint64_t ticket;
    std::uint64_t token;

    Message message() const { return {kind, bytes_of(ticket), bytes_of(token)}; }
  };

  void reply(HandlerId kind, std::uint64_t ticket, std::uint64_t token = 0);
  bool send_replies();
  bool try_fetch(const Offer& offer, const View& destination, bool prefer_pieces);
  bool send_pieces();
  bool try_send_piece(const View& payload, std::size_t offset, std::size_t size_bytes);
  void on_piece(Bytes piece);

  Peer peer_;
  Outlet& outlet_;
  Neighbourhood& neighbourhood_;
  std::size_t piece_bytes_;
  std::uint64_t next_ticket_ = 0;
  std::unordered_map<std::uint64_t, Transfer> offered_;
  std::list<Transfer> outgoing_;
  std::list<Transfer> incoming_;
  std::vector<std::byte> packed_;  // a piece on its way to the inbox
  std::list<Reply> replies_;       // for which there was no room
};

}  // namespace weft::shm
