#pragma once

#include <optional>

#include "tools/mpiexec/failure.h"
#include "tools/mpiexec/options.h"

namespace weft::launcher {

// Sets `program.path`. A name without a slash is looked for on PATH, then in the current directory.
std::optional<Failure> locate(Program& program);

// Never looks in the current directory, unless PATH names it.
std::optional<std::string> find_on_path(const std::string& name);

// Takes the place of this process, or returns the errno of why not.
int execute(const Program& program, const Environment& environment);

// The failure of executing `program` with `error_number` as errno.
Failure cannot_execute(const Program& program, int error_number);

}  // namespace weft::launcher
