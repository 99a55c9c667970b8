#pragma once

#include <string>
#include <vector>

#include "host/base/status.h"

namespace weft::tools {

// The NAME=value entries with which a program loads Weft in the place of its own MPI library.
Result<std::vector<std::string>> redirecting_variables();

}  // namespace weft::tools
