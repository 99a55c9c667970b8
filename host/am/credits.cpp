#include "host/am/credits.h"

namespace weft::am {

unsigned Credits::Ledger::spent() const {
  unsigned sum = 0;
  for (const Account& account : accounts) {
    sum += account.spent;
  }
  return sum;
}

void Credits::open_ledgers() {
  ledger_count_ = lane_.peers().size();
  ledgers_.resize(ledger_count_);
}

void Credits::pay(Peer peer, unsigned level) {
  Account& debt = account(peer, level);
  if (payable(debt, level) != 0) {
    const Header header({.level = level}, {}, {}, std::exchange(debt.owed, 0));
    lane_.post(peer, {kCredits, bytes_of(header)});
  }
}

void Credits::note_queued(unsigned level) {
  if (++queued_[level] >= limit_ && level != 0) {
    congested_[level - 1] = true;
  }
}

void Credits::note_unqueued(unsigned level) {
  if (--queued_[level] < batch_ && level != 0 && std::exchange(congested_[level - 1], false)) {
    for (std::size_t slot = 0; slot < ledger_count_; ++slot) {
      pay_if_due(static_cast<Peer>(slot), level - 1);
    }
  }
}

bool Credits::recall() {
  bool all_are_back = true;
  for (std::size_t slot = 0; slot < ledger_count_; ++slot) {
    if (ledgers_[slot].spent() != 0) {
      all_are_back = false;
      if (!std::exchange(ledgers_[slot].is_asked, true)) {
        lane_.post(static_cast<Peer>(slot), {.handler = kQuestion});
      }
    }
  }
  return all_are_back;
}

void Credits::on_question(Peer source) {
  for (unsigned level = 0; level < kLevelCount; ++level) {
    pay(source, level);
  }
  lane_.post(source, {.handler = kAnswer});
}

unsigned Credits::write_off(Peer peer) {
  return std::exchange(ledger(peer), {}).spent();
}

}  // namespace weft::am
