#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "ml/group/call.h"

namespace weft::ml {

class Engine;

// The engines of this process. One that has ended stays here until it can be freed without a hang: to free
// GPU memory waits for all kernels, and those of another group may be waiting for a rank that never comes.
class Roster {
 public:
  enum class Gpu { kMustNotWait, kMayWait };

  // A forked child gets a new one. None is ever destroyed.
  static Roster& of_this_process();

  void add(std::shared_ptr<Engine> engine);
  // Frees the engines that are spent and that nobody else holds.
  void reap(Gpu gpu);
  void leave_all(Timeout patience);

 private:
  explicit Roster(int process) : process_(process) {}

  int process_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<Engine>> engines_;
};

}  // namespace weft::ml
