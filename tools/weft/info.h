#pragma once

#include <span>
#include <string_view>

namespace weft::tools {

// `weft info`. Returns the exit code.
int show_info(std::span<const std::string_view> arguments);

}  // namespace weft::tools
