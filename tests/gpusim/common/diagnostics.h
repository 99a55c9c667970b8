#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "host/base/text.h"

namespace weft::gpusim {

inline constexpr int kUnsupportedExitCode = 70;

// Writes "gpusim: " and `line` to standard error in one piece.
void complain(std::string_view line);

// Ends the process over something that the simulator cannot do. An error code would let the caller fall back
// to another path, and a test pass for the wrong reason.
[[noreturn]] void unsupported(std::string_view what);

std::string hex(std::uint64_t number);

}  // namespace weft::gpusim
