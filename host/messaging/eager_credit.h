// Bounds the memory of messages that come before their receives:
//
//   sender: spends credit on each eager message ---> receiver: answers each half window of them with
//           has more credit                     <--- a grant, while it keeps less than its limit
//           sends only headers once it is out   <--- or else a refusal, and the grant when it has room again
//
// A sender that is out of credit and not refused thus waits only for the receiver's progress, never for a
// receive. A process keeps at most its limit, and a window for each sender.

#pragma once

#include <vector>

#include "host/engine/lane.h"

namespace weft {

class EagerCredit {
 public:
  // More than a ring holds, so that a stream does not stall on it.
  static constexpr std::size_t kWindowBytes = kMiB;
  static_assert(kMaxEagerLimitBytes < kWindowBytes / 2, "or a sender might wait for a grant that is not due");
  static constexpr std::size_t cost_of(std::size_t payload_bytes) { return payload_bytes + kEntryBytes; }

  EagerCredit(Lane& lane, std::size_t limit_bytes, std::size_t window_between_clients)
      : lane_(lane), limit_bytes_(limit_bytes), window_between_clients_(window_between_clients) {}

  // ---- As a sender

  bool covers(Peer peer, std::size_t payload_bytes) { return account(peer).credit >= cost_of(payload_bytes); }
  bool has_account(Peer peer) const { return index_of(peer) < account_count_; }
  // As covers(), for a peer that has one.
  bool still_covers(Peer peer, std::size_t payload_bytes) const {
    return accounts_[index_of(peer)].credit >= cost_of(payload_bytes);
  }
  void spend(Peer peer, std::size_t payload_bytes) {
    accounts_[index_of(peer)].credit -= cost_of(payload_bytes);
  }
  // Whether more credit may be long in coming.
  bool is_refused(Peer peer) { return account(peer).refused; }
  // While a message waits for credit, none is covered, so that none overtakes it.
  void freeze(Peer peer);
  void thaw(Peer peer);
  void on_answer(Peer peer, Bytes header);
  void on_peer_lost(Peer peer) { account(peer).refused = true; }

  // ---- As a receiver

  void on_arrivals(Peer source, std::size_t messages, std::size_t payload_bytes) {
    Account& sender = account(source);
    sender.owed += messages * kEntryBytes + payload_bytes;
    if (sender.owed >= sender.half_window) [[unlikely]] {
      answer(source);
    }
  }
  // The same for one, unless there is more to do than to count.
  bool try_count_arrival(Peer source, std::size_t payload_bytes);
  void on_kept(std::size_t payload_bytes) { kept_bytes_ += cost_of(payload_bytes); }
  void on_released(std::size_t payload_bytes) {
    kept_bytes_ -= cost_of(payload_bytes);
    if (!refusals_.empty() && kept_bytes_ <= limit_bytes_ / 2) [[unlikely]] {
      end_refusals();
    }
  }
  // The same, unless there may be more to do than to count.
  bool try_count_release(std::size_t payload_bytes) {
    if (!refusals_.empty()) {
      return false;
    }
    kept_bytes_ -= cost_of(payload_bytes);
    return true;
  }
  std::size_t kept_bytes() const { return kept_bytes_; }
  bool is_full() const { return kept_bytes_ >= limit_bytes_; }

 private:
  // About what a kept message takes beside its payload.
  static constexpr std::size_t kEntryBytes = 320;

  struct alignas(32) Account {
    std::size_t credit = 0;
    std::size_t frozen = 0;
    std::size_t owed = 0;
    std::uint32_t half_window = 0;
    bool refused = false;
    bool refusing = false;
  };

  Account& account(Peer peer) {
    if (index_of(peer) >= account_count_) [[unlikely]] {
      open_accounts();
    }
    return accounts_[index_of(peer)];
  }
  void open_accounts();
  void answer(Peer source);
  void grant(Peer source);
  void end_refusals();

  Lane& lane_;
  std::vector<Account> accounts_;  // by slot
  std::size_t account_count_ = 0;
  std::vector<Peer> refusals_;
  std::size_t limit_bytes_;
  std::size_t window_between_clients_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace weft
