#include "device/endpoint/executor_size.h"
#include "weft/device/executor.cuh"

namespace weft::device::endpoint {

extern "C" __global__ void __launch_bounds__(kExecutorThreads, kExecutorsPerMultiprocessor)
    weft_execute_orders(abi::Endpoint* endpoint) {
  detail::execute_orders(detail::Block{}, endpoint);
}

extern "C" __global__ void weft_write_trial(abi::u64* cell) {
  *cell = 1;
}

}  // namespace weft::device::endpoint
