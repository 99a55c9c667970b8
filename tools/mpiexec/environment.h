#pragma once

#include <string>
#include <vector>

#include "host/base/status.h"

namespace weft::launcher {

using Environment = std::vector<std::string>;  // NAME=value

// What all ranks get: the launcher's own variables, less those that place it in an outer job, plus the
// library that redirects MPI's names to Weft.
Result<Environment> job_environment(int rank_count, int pmi_descriptor);

Environment rank_environment(Environment job, int rank);

}  // namespace weft::launcher
