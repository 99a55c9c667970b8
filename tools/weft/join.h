#pragma once

#include <span>
#include <string_view>

namespace weft::tools {

// `weft join`. Returns the exit code.
int serve_join(std::span<const std::string_view> arguments);

}  // namespace weft::tools
