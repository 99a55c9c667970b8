#pragma once

#include <list>
#include <optional>
#include <vector>

#include "host/rma/domain.h"
#include "host/rma/messages.h"

namespace weft::rma {

class Core;
struct Region;

// Where an access acts, once the target has admitted it.
struct Site {
  Core* core = nullptr;
  Region* region = nullptr;
  Domain* domain = nullptr;
  View target;  // of the whole access
};

// A window's note of one part that it has admitted.
struct Visit : ListNode {
  std::uint64_t number = 0;
};

// A part of an access that its target cannot carry out at once.
//
//   put      copy the payload in, or accept the offer
//   get      copy out and answer, or offer the target's bytes
//   atomic   accept the operand if it is on offer; update; answer with the previous values, or offer them
class DeferredPart {
 public:
  DeferredPart(Lane& lane, Peer source) : lane_(lane), source_(source) {}

  // Readies it for another part, whose operand is either `payload` or on offer.
  void open(const AccessHeader& header, const Site& site, Bytes payload, const Offer* offer);
  // Takes the steps that it can. True if it took any.
  bool advance();
  // Once it has ended.
  void close();

  const AccessHeader& header() const { return header_; }
  Region& region() const { return *site_.region; }
  // Whether an update that came later would pass it if it began now.
  bool holds_up_others() const { return header_.effect.is_atomic() && step_ < Step::kActing; }
  bool is_queued() const { return step_ == Step::kQueued; }
  bool takes_scratch() const {
    return header_.effect.is_atomic() && header_.by_offer && site_.domain != nullptr;
  }
  bool has_ended() const { return step_ == Step::kEnded; }
  bool has_answered() const { return has_answered_; }
  const Status& outcome() const { return work_.status(); }

 private:
  enum class Step : std::uint8_t { kQueued, kReceiving, kActing, kAnswering, kEnded };

  bool begin();
  void begin_put();
  void begin_get();
  bool begin_update();
  void update();
  void answer();
  void end();
  // The completion of the step that now starts.
  Completion& start(Step step);
  Buffer room_for_result();

  Lane& lane_;
  const Peer source_;

  AccessHeader header_;
  Site site_;
  Visit visit_;
  LayoutPtr layout_;
  std::optional<Offer> offer_;
  Step step_ = Step::kEnded;
  Completion work_;
  bool has_answered_ = false;

  Buffer operand_;
  View result_;
  std::byte* scratch_ = nullptr;  // the domain's
  std::vector<std::byte> host_operand_;
  std::vector<std::byte> host_result_;
};

// What a target has yet to finish for one origin. Parts begin in order, overlap, and leave in order.
class Backlog {
 public:
  // Hears of each entry as it leaves.
  class Client {
   public:
    virtual void on_ended(Peer source, const DeferredPart& part) = 0;
    virtual void on_reached(Peer source, const Command& command) = 0;

   protected:
    ~Client() = default;
  };

  Backlog(Lane& lane, Peer source) : lane_(lane), source_(source) {}

  bool empty() const { return entries_.empty(); }
  void add(const AccessHeader& header, const Site& site, Bytes payload, const Offer* offer);
  // For a command that comes after all earlier parts.
  void add(const Command& command);
  // True if anything happened.
  bool advance(Client& client);

 private:
  static constexpr std::size_t kMostUnderWay = 16;
  // Fewer than a domain has, so that an origin that stalls does not hold up the others.
  static constexpr std::size_t kMostScratches = 2;

  struct Entry {
    Entry(Lane& lane, Peer source) : part(lane, source) {}

    DeferredPart part;  // has ended if this is a command
    std::optional<Command> command;
  };

  using Position = std::list<Entry>::const_iterator;

  Entry& add_entry();
  bool must_wait(Position position) const;
  bool advance_parts();

  Lane& lane_;
  const Peer source_;
  std::list<Entry> entries_;
  std::list<Entry> spare_;  // a few, which keep their storage
};

}  // namespace weft::rma
