#pragma once

namespace weft::gpusim {

struct ErrorName {
  int code;
  const char* name;   // CUDA_ERROR_OUT_OF_MEMORY
  const char* words;  // out of memory
};

// Null for an unknown code. generate_exports.py defines it for each library from the toolkit's header.
const ErrorName* find_error_name(int code);

}  // namespace weft::gpusim
