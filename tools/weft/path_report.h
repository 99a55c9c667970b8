#pragma once

#include "host/settings/settings.h"

namespace weft::tools {

// The path of each kind of transfer, and the reason. Fails if a transfer that it tries does.
Status print_paths(const Settings& settings);

}  // namespace weft::tools
