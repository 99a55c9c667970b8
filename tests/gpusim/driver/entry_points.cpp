// Functions by name, as libraries ask for those that an older driver may lack.

#include <dlfcn.h>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/function_versions.h"
#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {
namespace {

constexpr int kNewestSuffix = 4;

void* find_export(const std::string& name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return dlsym(library, name.c_str());
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

// It needs no cuInit. A name with several suffixes is known only for the newest.
CUresult cuGetProcAddress(const char* name, void** function, int cuda_version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult* outcome) {
  if (name == nullptr || function == nullptr || cuda_version > CUDA_VERSION) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if ((flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0) {
    unsupported("cuGetProcAddress for per-thread default streams");
  }
  *function = find_export(name);
  for (int suffix = 2; suffix <= kNewestSuffix; ++suffix) {
    if (void* newer = find_export(weft::concat(name, "_v", suffix))) {
      if (cuda_version < version_of_newest_form(name)) {
        unsupported(weft::concat("cuGetProcAddress of ", name, " as it was in CUDA ", cuda_version));
      }
      *function = newer;
    }
  }
  give_if_wanted(outcome,
                 *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
  return CUDA_SUCCESS;
}
