#pragma once

#include <string_view>

namespace weft::gpusim {

// The version of CUDA that gave a function of the driver its present form, or 0. generate_exports.py defines
// it from the toolkit's header.
int version_of_newest_form(std::string_view function);

}  // namespace weft::gpusim
