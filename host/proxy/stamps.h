#pragma once

#include <cstdint>
#include <string>

namespace weft::proxy {

// The in-kernel collective that a stamp stands for, such as "an allreduce (sum) of 4 x float".
std::string describe_stamp(std::uint64_t stamp);

}  // namespace weft::proxy
