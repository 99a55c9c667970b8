#pragma once

#include <string>

#include "host/base/status.h"

namespace weft::runtime {

// A file of Weft's own, by its path from lib/. The failure says where it is not.
Result<std::string> find_installed(std::string_view path_from_lib);

}  // namespace weft::runtime
