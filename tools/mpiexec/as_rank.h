#pragma once

#include <span>
#include <string>

namespace weft::launcher {

// In a process that an engine has started: takes the rank's seat and variables, and executes its program.
// `words` are those after --as-rank. Returns only if it fails, with the exit code.
int become_rank(std::span<const std::string> words);

}  // namespace weft::launcher
