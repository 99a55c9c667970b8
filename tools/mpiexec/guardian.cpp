#include "tools/mpiexec/guardian.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/base/status.h"
#include "tools/mpiexec/failure.h"
#include "tools/mpiexec/pipe.h"
#include "tools/mpiexec/process_tree.h"

namespace weft::launcher {
namespace {

struct Ending {
  int wait_status = 0;
  bool interrupted = false;
};

Ending relay_signals_until_exit(const Signals& signals, pid_t supervisor) {
  Ending ending;
  while (waitpid(supervisor, &ending.wait_status, WNOHANG) == 0) {
    const int number = sigwaitinfo(&signals.watched(), nullptr);
    if (number > 0 && number != SIGCHLD) {
      ending.interrupted |= number == SIGINT;
      kill(supervisor, number);
    }
  }
  return ending;
}

// A shell leaves its loop on Ctrl-C only if the command died of the signal.
void die_of_interrupt(const Signals& signals) {
  raise(SIGINT);
  signals.restore();
}

}  // namespace

int run_guarded(const Signals& signals, const std::function<int(Descriptor lifeline)>& supervise) {
  Descriptor lifeline;
  Descriptor held_end;
  if (const Status opened = open_pipe(lifeline, held_end); !opened.ok()) {
    return announce(own_failure(opened));
  }

  // A shell that execs the launcher may leave it children, such as the tee in `mpiexec ... > >(tee log)`.
  const std::vector<pid_t> strangers = descendants();
  adopt_orphans();
  const pid_t supervisor = fork();
  if (supervisor < 0) {
    return announce(own_failure(errno_error("cannot start a process")));
  }
  if (supervisor == 0) {
    held_end.reset();
    prctl(PR_SET_NAME, "weft-job");  // so that killing every "mpiexec" leaves one process to clean up
    adopt_orphans();
    return supervise(std::move(lifeline));
  }

  const Ending ending = relay_signals_until_exit(signals, supervisor);
  if (WIFSIGNALED(ending.wait_status)) {
    kill_descendants(strangers);
    const int number = WTERMSIG(ending.wait_status);
    return announce(
        {kExitSignalBase + number, "the job's supervisor was killed by " + describe_signal(number)});
  }
  const int exit_code = WEXITSTATUS(ending.wait_status);
  if (ending.interrupted && exit_code == kExitSignalBase + SIGINT) {
    die_of_interrupt(signals);
  }
  return exit_code;
}

}  // namespace weft::launcher
