#pragma once

#include <string>

#include "host/base/status.h"

namespace weft::tools {

// The directory above the one that holds this executable, so that an installation can be moved.
Result<std::string> installation_prefix();

}  // namespace weft::tools
