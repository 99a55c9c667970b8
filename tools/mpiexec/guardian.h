#pragma once

// The launcher is two processes, so that either can clean up when the other is killed:
//
//   guardian  (the process that the user started; passes signals on, and returns the exit code)
//     supervisor  (runs the job; the guardian's death closes its lifeline)
//       ranks, and whatever they start
//
// All stay in the caller's process group: rank 0 can read the terminal, and Ctrl-Z stops the whole job.

#include <functional>

#include "host/base/descriptor.h"
#include "tools/mpiexec/signals.h"

namespace weft::launcher {

// Runs `supervise` in a child process. Returns the exit code, in both processes.
int run_guarded(const Signals& signals, const std::function<int(Descriptor lifeline)>& supervise);

}  // namespace weft::launcher
