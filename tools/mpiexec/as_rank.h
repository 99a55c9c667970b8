#pragma once

#include <span>
#include <string>

#include "tools/mpiexec/failure.h"

namespace weft::launcher {

// In a process that an engine has started: takes the rank's seat and variables, and executes its program.
// `words` are those after --as-rank. Returns only if it fails.
Failure become_rank(std::span<const std::string> words);

}  // namespace weft::launcher
