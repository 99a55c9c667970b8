#pragma once

#include "tests/gpusim/ptx/syntax.h"

// Both functions throw ptx::Error.
namespace weft::gpusim::ptx {

// Reads a module's variables and signatures. A process runs few of its kernels, so the bodies stay text.
Module parse_module(std::string_view text);

std::vector<Statement> parse_body(const Function& function);

}  // namespace weft::gpusim::ptx
