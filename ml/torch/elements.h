#pragma once

#include <torch/csrc/distributed/c10d/Types.hpp>

#include "host/reduce/combination.h"

namespace weft::ml::pytorch {

// Such as "float32".
std::string name_of(at::ScalarType type);
// Such as "SUM".
const char* name_of(const c10d::ReduceOp& op);

// Throws if the operator is not defined for the type.
Combination combination_of(at::ScalarType type, const c10d::ReduceOp& op);

}  // namespace weft::ml::pytorch
