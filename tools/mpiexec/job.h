#pragma once

#include "host/base/descriptor.h"
#include "tools/mpiexec/options.h"
#include "tools/mpiexec/signals.h"

namespace weft::launcher {

// The supervisor's work: starts the ranks, serves them, and ends them all if one fails, if a signal asks for
// it, or if `lifeline` closes. Returns the launcher's exit code.
int run_job(const Options& options, const Signals& signals, Descriptor lifeline);

}  // namespace weft::launcher
