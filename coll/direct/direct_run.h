#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "coll/direct/direct_schedule.h"
#include "coll/schedule/shape.h"
#include "host/reduce/combiner.h"
#include "host/rma/window.h"

namespace weft::coll {

// Carries out this rank's puts, gets and folds of a call on registered host memory. Whoever owns it sees to
// the synchronisation. When it is done, all its puts have taken effect.
class DirectRun {
 public:
  void plan(const Collective& call, const Shape& shape);
  // Any number of times, one after the other.
  void start();
  // True if anything happened.
  bool advance();
  bool done() const {
    return !is_advancing_ && next_step_ == schedule_.steps().size() && pending_count_ == 0;
  }
  const Status& outcome() const { return outcome_; }

 private:
  using Step = DirectSchedule::Step;

  struct Access {
    Completion moved;
    rma::Window* window = nullptr;
    int rank = 0;
    std::optional<rma::Window::OwnFlush> flush;  // of a put
  };

  void begin_copy(const Site& from, const Site& to);
  void fold(const Step& step);
  bool accesses_are_done();
  bool has_lost_a_window() const;
  const Registration::Place& place_of(const Site& site) const;
  std::byte* address_of(const Site& site) const;
  void note(const Status& status);

  Collective call_;
  Registration registered_;
  std::vector<std::weak_ptr<rma::Window*>> windows_;
  int rank_ = 0;
  DirectSchedule schedule_;
  std::optional<Combiner> combiner_;
  std::unique_ptr<std::byte[]> scratch_;
  std::size_t scratch_bytes_ = 0;

  std::size_t next_step_ = 0;
  bool is_advancing_ = false;  // a window that is out of room makes progress, which comes back here
  Status outcome_;
  std::deque<Access> pending_;  // keeps its storage
  std::size_t pending_count_ = 0;
};

}  // namespace weft::coll
