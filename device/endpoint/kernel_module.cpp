#include "device/endpoint/kernel_module.h"

#include "device/endpoint/executor_size.h"

extern "C" const unsigned char weft_endpoint_kernels_image[];

namespace weft::device::endpoint {

Status KernelModule::load() {
  const Driver& driver = context_.driver();
  WEFT_TRY(context_.load(module_, weft_endpoint_kernels_image));
  WEFT_TRY(driver.call(&Driver::module_get_function, &executor_, module_.get(), "weft_execute_orders"));
  return driver.call(&Driver::module_get_function, &trial_, module_.get(), "weft_write_trial");
}

Status KernelModule::launch_executor(abi::Endpoint* endpoint, CUstream stream) const {
  return launch(executor_, kExecutorThreads, endpoint, stream);
}

Status KernelModule::launch_trial(std::byte* cell, CUstream stream) const {
  return launch(trial_, 1, cell, stream);
}

Status KernelModule::launch(CUfunction function, unsigned int threads, void* argument,
                            CUstream stream) const {
  void* parameters[] = {&argument};
  return context_.driver().call(&Driver::launch_kernel, function, 1U, 1U, 1U, threads, 1U, 1U, 0U, stream,
                                parameters, nullptr);
}

}  // namespace weft::device::endpoint
