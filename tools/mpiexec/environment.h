#pragma once

#include <string>
#include <vector>

#include "host/base/status.h"
#include "tools/mpiexec/options.h"

namespace weft::launcher {

using Environment = std::vector<std::string>;  // NAME=value

// What all ranks get: the launcher's own variables, less those that place it in an outer job, plus the
// library that redirects MPI's names to Weft.
Result<Environment> job_environment(const Options& options, int pmi_descriptor);

// `own` replaces the job's variables of the same names.
Environment rank_environment(Environment job, int rank, const Environment& own);

}  // namespace weft::launcher
