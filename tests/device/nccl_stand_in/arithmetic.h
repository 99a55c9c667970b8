#pragma once

#include <span>

#include "tests/device/nccl_stand_in/wires.h"

namespace weft::stand_in {

// Types and operators have the numbers of nccl.h.

constexpr int kTypeCount = 12;
constexpr int kFirstFp8Type = 10;
constexpr int kOperatorCount = 5;

std::size_t size_of(int type);

// As NCCL computes: each step is rounded to the type, and a floating average scales the inputs.
Bytes fold(std::span<const Message> operands, int type, int op);

}  // namespace weft::stand_in
