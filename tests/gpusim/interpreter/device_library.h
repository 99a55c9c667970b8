#pragma once

#include "tests/gpusim/interpreter/translation.h"

namespace weft::gpusim {

// Emits a call of a function that the driver supplies: those behind printf and assert.
void emit_library_call(Translation& translation, std::string_view name,
                       const std::vector<ptx::Operand>& results, const std::vector<ptx::Operand>& arguments);

}  // namespace weft::gpusim
