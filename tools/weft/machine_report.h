#pragma once

namespace weft::tools {

// The packages, NUMA nodes, network cards and GPUs, and what is near what. It creates no CUDA context.
void print_machine();

}  // namespace weft::tools
