#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>

#include "host/base/descriptor.h"

namespace weft::gpusim {

// A memory file that the command has made. A process that has outlived the command, or was started without
// it, is a machine of its own.
Descriptor open_machine_file(const char* variable, const char* name);

// Names a charge to another process.
struct ChargeName {
  std::uint64_t entry = 0;
  std::uint64_t token = 0;  // tells the charge from a later one in the same entry
};

// Keeps bytes of a card in use. They are free again when no process holds their charge.
class Charge {
 public:
  explicit Charge(ChargeName name) : name_(name) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge();

  ChargeName name() const { return name_; }
  void mark_freed();
  bool is_freed() const;

 private:
  ChargeName name_;
};

// What the processes of one machine share: the cards' memory, their time slices, and a sign of life.
class Ledger {
 public:
  Ledger();

  // These need the driver's mutex. `charge` fails the call if the card lacks the memory; `join` gives null if
  // the charge is gone.
  std::shared_ptr<Charge> charge(int card, std::size_t size_bytes);
  std::shared_ptr<Charge> join(ChargeName name);
  std::size_t free_bytes(int card);

  // One process at a time has a card. One that gives it up and asks again comes after one that was waiting.
  void take_card(int card);
  void give_up_card(int card);
  bool is_card_wanted(int card) const;

  std::atomic<std::uint64_t>& progress();

 private:
  friend class Charge;
  struct Contents;

  std::shared_ptr<Charge> hold(ChargeName name);
  void release(ChargeName name);
  std::size_t unused_bytes(int card) const;
  void clear_if_unheld(std::uint64_t entry);
  void clear_charges_of_the_dead();

  Descriptor holder_;
  Descriptor prober_;  // takes no lock, so it sees this process's as it sees any other's
  Contents* contents_ = nullptr;
  std::map<std::uint64_t, std::weak_ptr<Charge>> held_;  // by token
};

Ledger& ledger();

}  // namespace weft::gpusim
