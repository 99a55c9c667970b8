#pragma once

#include <deque>
#include <functional>

#include "host/am/failures.h"
#include "host/engine/lane.h"

namespace weft::am {

using Callback = std::function<void(const Status&)>;

// Deferred work and completion callbacks. They run in order, inside progress but outside any handler.
class Errands final : public Task {
 public:
  // `clean_up` follows each errand.
  Errands(Lane& lane, Failures& failures, std::function<void()> clean_up)
      : lane_(lane), failures_(failures), clean_up_(std::move(clean_up)) {}

  bool empty() const { return queue_.empty(); }
  // Of the requests that are sent now: 0 outside an errand.
  unsigned level() const { return level_; }

  void add(std::function<void()> work, unsigned level);
  void add(Callback callback, Status outcome, unsigned level);
  void run_all();

 private:
  struct Errand {
    std::function<void()> work;
    unsigned level = 0;
  };

  bool advance() override;

  Lane& lane_;
  Failures& failures_;
  std::function<void()> clean_up_;
  std::deque<Errand> queue_;
  unsigned level_ = 0;
};

}  // namespace weft::am
