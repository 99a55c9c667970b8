#pragma once

#include <memory>

#include "host/base/function_ref.h"
#include "ml/group/call.h"

namespace weft::ml {

// What a group does on its GPU beside communication. No call is made with the lane's lock, and all but
// in_context() are made inside that.
class GpuAid {
 public:
  // In the GPU's primary context.
  static Result<std::unique_ptr<GpuAid>> open(int ordinal);
  // It may wait for all kernels.
  virtual ~GpuAid() = default;

  virtual Status in_context(FunctionRef<Status()> calls) = 0;
  virtual Status check_is_on_gpu(Memory memory) = 0;
  virtual Result<bool> is_capturing(void* stream) = 0;

  virtual Status copy(Memory to, Memory from, void* stream) = 0;
  virtual Status scale(Memory to, Memory from, const Combination& elements, const Factor& factor,
                       void* stream) = 0;
  // Lends memory to what `use` queues.
  virtual Status with_spare(std::size_t size_bytes, void* stream, FunctionRef<Status(Memory)> use) = 0;

  virtual void* own_stream() const = 0;
  virtual Status make_wait(void* stream, void* for_stream) = 0;
};

}  // namespace weft::ml
