#include "tools/mpiexec/signals.h"

#include <initializer_list>

namespace weft::launcher {

Signals::Signals() {
  // Were it left ignored, the kernel would discard the ranks' exit codes.
  std::signal(SIGCHLD, SIG_DFL);

  sigemptyset(&watched_);
  for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&watched_, number);
  }
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) {  // as under nohup
    sigaddset(&watched_, SIGHUP);
  }

  // Output that cannot be written is to be an error from write().
  sigset_t blocked = watched_;
  sigaddset(&blocked, SIGPIPE);
  sigaddset(&blocked, SIGXFSZ);
  sigprocmask(SIG_BLOCK, &blocked, &original_);
}

void Signals::restore() const {
  sigprocmask(SIG_SETMASK, &original_, nullptr);
}

}  // namespace weft::launcher
