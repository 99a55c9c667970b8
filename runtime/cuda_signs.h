#pragma once

namespace weft::runtime {

// Whether the program has initialised CUDA, or has loaded code that is built with nvcc or linked with CUDA.
// Asking initialises nothing.
bool program_shows_use_of_cuda();

}  // namespace weft::runtime
