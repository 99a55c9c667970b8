#pragma once

#include "ml/group/call.h"

namespace weft::ml {

// Multiplies floating-point elements by the factor's value. The two buffers may be the same.
Status scale_on_host(Memory to, Memory from, const Combination& elements, const Factor& factor);

}  // namespace weft::ml
