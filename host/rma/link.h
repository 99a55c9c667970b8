#pragma once

#include <memory>
#include <string_view>

#include "host/engine/remote_access.h"
#include "host/rma/outbox.h"

namespace weft::rma {

// One window's way to a rank, where loads and stores will not do. It chooses between the network and
// messages, and keeps the two in order where that is asked for.
class Link {
 public:
  struct Ends {
    WindowId window{};
    int own_rank = 0;
    int target_rank = 0;
    Peer peer{};
    bool has_fixed_region = false;
    bool is_mapped = false;  // so the outbox leads to this process
    bool is_on_host = true;  // as far as an origin knows
  };

  Link(Lane& lane, Outbox& outbox, const Ends& ends);

  WindowId window() const { return ends_.window; }
  int target_rank() const { return ends_.target_rank; }
  bool is_full() const { return outbox_.is_full(); }

  // `orderings` counts the window's calls of order().
  void start(const Access& access, Completion* caller, std::uint64_t orderings);
  // Starts what it takes to learn that all earlier operations have taken effect.
  void start_flush();
  // It is not among the link's operations, since its answer may take any time.
  void ask_for_lock(const Command& command, Completion& granted);
  // Sends it once all earlier operations have taken effect.
  void send_after_all(const Command& command);

  // Operations are numbered as they start.
  std::uint64_t next_number() const { return next_number_; }
  bool has_finished_before(std::uint64_t number) const {
    return unfinished_.empty() || unfinished_.first()->details.number >= number;
  }
  bool is_idle() const { return unfinished_.empty(); }
  // Whether all its messages are known to have taken effect.
  bool is_settled() const { return is_idle() && !has_unconfirmed_messages_; }

  // For a failure that no completion has reported. The target does not say which put or accumulate has
  // failed, so it is kept for all whom it may concern.
  void note_failure(Status failure);
  // The first, for the window's flushes.
  Status take_failure() { return std::exchange(failure_, {}); }
  // The latest, if it has come since the operation with this number began.
  Status failure_since(std::uint64_t number) const {
    return number < failed_before_ ? latest_failure_ : Status();
  }
  // Why a signal with this number may not vouch for the operations before it.
  Status doubt(std::uint64_t number) const { return failure_.ok() ? failure_since(number) : failure_; }

  // ---- The network's puts and gets

  // Once only; the first access that suits the network does it too.
  void ask_for_key();
  bool has_network_for(const View& local) const;
  void take_key(std::uint64_t address, std::string_view key);
  // The target has closed the window. It is told when nothing more is on its way.
  void forget_key();
  RemoteMemory& remote_memory() { return *remote_memory_; }
  const std::byte* remote_region() const { return remote_region_; }

 private:
  enum class Key : std::uint8_t { kNotAsked, kUnusable, kUsable };

  bool takes_network(const Access& access);
  bool takes_offers(const Access& access) const;
  Operation& make(Operation::Kind kind);
  Operation& make_command(Command command);
  bool try_send_whole(const Access& access, Completion* caller);
  void start_access(Operation::Kind kind, const Access& access, Completion* caller, bool waits_for_earlier);
  void flush_network();
  void note_who_reports(const Access& access, const Completion* caller);

  Lane& lane_;
  Outbox& outbox_;
  const Ends ends_;

  IntrusiveList<Operation> unfinished_;
  std::uint64_t next_number_ = 0;
  std::uint64_t orderings_ = 0;          // as of the latest access
  std::uint64_t flushed_orderings_ = 0;  // that have been seen to since the network became a path
  bool has_unconfirmed_messages_ = false;
  bool has_unconfirmed_network_puts_ = false;
  bool all_have_own_flushes_ = false;  // of the operations whose failure may yet be noted
  Status failure_;
  Status latest_failure_;
  std::uint64_t failed_before_ = 0;  // the next number, as of the latest failure

  Key key_ = Key::kNotAsked;
  std::unique_ptr<RemoteMemory> remote_memory_;
  const std::byte* remote_region_ = nullptr;  // an address in the peer
};

}  // namespace weft::rma
