#pragma once

#include <optional>
#include <string>

namespace weft::gpusim::ptx {

// The PTX in what cuModuleLoadData is given: the text itself, or a fat binary's newest PTX that the simulated
// card can run. Empty if there is only machine code.
std::optional<std::string> extract_text(const void* image);

}  // namespace weft::gpusim::ptx
