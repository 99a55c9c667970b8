#pragma once

#include "device/driver.h"

namespace weft::ml::nccl {

// With CUDA initialised.
Result<const device::Driver*> cuda_driver();

// What cudaGetDevice would give.
Result<int> current_gpu();
Status check_gpu(int ordinal);

}  // namespace weft::ml::nccl
