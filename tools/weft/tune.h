#pragma once

#include <span>
#include <string_view>

namespace weft::tools {

// The command `weft tune`. Gives its exit code.
int tune(std::span<const std::string_view> arguments);

}  // namespace weft::tools
