#pragma once

#include <csignal>

namespace weft::launcher {

// The launcher has no handlers: it blocks the signals that it cares for and takes them as events.
class Signals {
 public:
  Signals();

  const sigset_t& watched() const { return watched_; }

  // Gives a new rank the mask that the launcher was started with.
  void restore() const;

  // SIGUSR1 and SIGUSR2 are for the program; the other watched signals, but for SIGCHLD, end the job.
  static bool is_for_ranks(int number) { return number == SIGUSR1 || number == SIGUSR2; }

 private:
  sigset_t watched_{};
  sigset_t original_{};
};

}  // namespace weft::launcher
