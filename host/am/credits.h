// Flow control. A request takes one of the credits that its origin has for the target, and with it the right
// to one reply, so a reply never waits behind requests for a credit. The credit comes back once the handler
// has run, and never ahead of the reply. Queues of requests and of replies are therefore both bounded.
//
// Deferred work cannot wait, so its requests queue for their credits. They have their own, one level up:
//
//   program --- level 0 ---> handler, deferred work --- level 1 ---> handler, deferred work --- level 2 ...
//
// While many requests of level n + 1 are queued in a process, it is congested at level n: it sends no
// requests and returns no credits there, which stops what feeds the queue. The last level feeds itself and is
// never congested, so it always drains, and by induction all do (as with the virtual channels of Dally and
// Seitz, 1987).

#pragma once

#include <array>
#include <vector>

#include "host/am/wire.h"

namespace weft::am {

constexpr unsigned kLevelCount = 4;

constexpr unsigned level_after(unsigned level) {
  return std::min(level + 1, kLevelCount - 1);
}

class Credits {
 public:
  // With one peer at one level.
  struct Account {
    std::uint8_t spent = 0;  // by our requests
    std::uint8_t owed = 0;   // for its requests, which we have handled
  };

  // `limit` is the same in all processes, and from 1 to 255.
  Credits(Lane& lane, unsigned limit) : lane_(lane), limit_(limit), batch_((limit + 1) / 2) {}

  unsigned limit() const { return limit_; }
  // Valid until the next call.
  Account& account(Peer peer, unsigned level) { return ledger(peer).accounts[level]; }
  bool allow_request(const Account& account, unsigned level) const {
    return account.spent < limit_ && !congested_[level];
  }
  // The credits that a header may carry now.
  std::uint8_t payable(const Account& account, unsigned level) const {
    return congested_[level] ? 0 : account.owed;
  }
  static void refund(Account& account, unsigned count) {
    account.spent -= std::min<unsigned>(account.spent, count);  // a lost peer's are written off
  }
  void pay_if_due(Peer peer, unsigned level) {
    if (account(peer, level).owed >= batch_) [[unlikely]] {
      pay(peer, level);
    }
  }

  void note_queued(unsigned level);
  void note_unqueued(unsigned level);

  // Asks for the credits that are out. True if there are none, so that all requests have been handled.
  bool recall();
  void on_question(Peer source);
  void on_answer(Peer source) { ledger(source).is_asked = false; }
  // The number of credits that a lost peer had.
  unsigned write_off(Peer peer);

 private:
  struct Ledger {
    std::array<Account, kLevelCount> accounts;
    bool is_asked = false;

    unsigned spent() const;
  };

  Ledger& ledger(Peer peer) {
    if (index_of(peer) >= ledger_count_) [[unlikely]] {
      open_ledgers();
    }
    return ledgers_[index_of(peer)];
  }
  void open_ledgers();
  void pay(Peer peer, unsigned level);

  Lane& lane_;
  unsigned limit_;
  unsigned batch_;
  std::vector<Ledger> ledgers_;  // by slot
  std::size_t ledger_count_ = 0;
  std::array<bool, kLevelCount> congested_{};
  std::array<std::size_t, kLevelCount> queued_{};
};

}  // namespace weft::am
