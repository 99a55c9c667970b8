#pragma once

#include "device/context.h"
#include "weft/device/abi.h"

namespace weft::device::endpoint {

// The kernels of kernels.cu in one context, which is current in every call.
class KernelModule {
 public:
  explicit KernelModule(const Context& context) : context_(context) {}

  const Context& context() const { return context_; }
  Status load();
  Status launch_executor(abi::Endpoint* endpoint, CUstream stream) const;
  // It sets the cell to 1.
  Status launch_trial(std::byte* cell, CUstream stream) const;

 private:
  Status launch(CUfunction function, unsigned int threads, void* argument, CUstream stream) const;

  const Context& context_;
  Owned<CUmodule> module_;
  CUfunction executor_ = nullptr;
  CUfunction trial_ = nullptr;
};

}  // namespace weft::device::endpoint
