#pragma once

#include <chrono>
#include <optional>

#include "tools/mpiexec/failure.h"

namespace weft::launcher {

// Forks, and returns nothing in the child. The parent passes signals on, ends the child at the limit, and
// returns its own exit code. Engines cannot be left to it: Hydra then exits with 0, and Slurm counts in
// minutes.
std::optional<int> fork_with_time_limit(std::chrono::seconds limit);

}  // namespace weft::launcher
