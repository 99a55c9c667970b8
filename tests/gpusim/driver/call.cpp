#include "tests/gpusim/driver/call.h"

#include "tests/gpusim/common/error_names.h"

namespace weft::gpusim {

CUresult call(const std::function<void()>& body) {
  const std::lock_guard lock(driver().mutex);
  if (!driver().is_initialized) {
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  try {
    body();
  } catch (const Failure& failure) {
    return failure.result;
  }
  return CUDA_SUCCESS;
}

namespace {

// Made before any thread starts: ThreadSanitizer cannot see the guard that would order a later construction.
[[maybe_unused]] const Driver& early_driver = driver();

CUresult describe(CUresult error, const char** text, const char* ErrorName::*field) {
  if (text == nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const ErrorName* known = find_error_name(error);
  *text = known != nullptr ? known->*field : nullptr;
  return known != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuGetErrorName(CUresult error, const char** name) {
  return describe(error, name, &ErrorName::name);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  return describe(error, text, &ErrorName::words);
}

CUresult cuDriverGetVersion(int* version) {
  if (version == nullptr) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

extern "C" void gpusim_read_counters(Counters* counters) {
  const std::lock_guard lock(driver().mutex);
  *counters = driver().counters;
}
