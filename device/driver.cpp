#include "device/driver.h"

#include <dlfcn.h>

namespace weft::device {

std::unique_ptr<Driver> Driver::open() {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  return std::unique_ptr<Driver>(library != nullptr ? new Driver(library) : nullptr);
}

void* Driver::find(void* library, const char* name) {
  return dlsym(library, name);
}

Status Driver::failure(CUresult result, std::string_view what) const {
  const bool may_pass = result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_ALREADY_MAPPED;
  const Code code = may_pass ? Code::kOutOfResources : Code::kSystem;
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (get_error_name(result, &name) != CUDA_SUCCESS || get_error_string(result, &meaning) != CUDA_SUCCESS) {
    return error(code, what, ": CUDA error ", static_cast<int>(result));
  }
  return error(code, what, ": ", meaning, " (", name, ")");
}

}  // namespace weft::device
