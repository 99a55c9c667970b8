#include "ucx_backend/cuda_calls.h"

namespace weft::ucx {

std::unique_ptr<CudaCalls> CudaCalls::open() {
  return nullptr;
}

}  // namespace weft::ucx
