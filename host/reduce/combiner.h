#pragma once

#include <vector>

#include "host/base/function_ref.h"
#include "host/kernels/kernels.h"
#include "host/reduce/combination.h"

namespace weft {

// Carries out a combination on host memory. Any buffers of one call may be the same, and overlap in no other
// way.
class Combiner {
 public:
  // `inputs` is what an average divides by.
  Combiner(const Combination& combination, int inputs)
      : combination_(combination), kernel_(kernels().reduce(combination.reduction)), inputs_(inputs) {}

  // Combines `count` operands from left to right, and finishes the result. Of the operands, `result` may be
  // only one of the first two, and `mirror` any; with one operand, `mirror` is `result`. Not for an operator
  // of the program's.
  template <class Operand>
  void fold(std::byte* result, std::byte* mirror, int count, Operand operand, std::size_t size_bytes) const {
    if (!combination_.is_plain()) [[unlikely]] {
      fold_slowly(result, mirror, count, operand, size_bytes, true);
      return;
    }
    if (count == 1 && result != operand(0)) {
      copy_shared(result, operand(0), size_bytes);
    }
    for (int index = 1; index < count; ++index) {
      kernel_(result, index == count - 1 ? mirror : result, index == 1 ? operand(0) : result, operand(index),
              size_bytes);
    }
  }

  // One step of several.
  Status combine(std::byte* result, const std::byte* left, const std::byte* right, std::size_t size_bytes);
  // After the last of those.
  void finish(std::byte* result, std::size_t size_bytes) const;

 private:
  using Operands = FunctionRef<const std::byte*(int)>;

  void fold_slowly(std::byte* result, std::byte* mirror, int count, Operands operand, std::size_t size_bytes,
                   bool finishes) const;
  std::size_t sum_narrow(std::byte* result, std::byte* mirror, int count, Operands operand,
                         std::size_t size_bytes, bool finishes) const;
  void fold_narrow(std::byte* result, std::byte* mirror, int count, Operands operand, std::size_t size_bytes,
                   bool finishes) const;
  Status apply_users(std::byte* result, const std::byte* left, const std::byte* right,
                     std::size_t size_bytes);

  Combination combination_;
  ReduceKernel kernel_;
  int inputs_;
  std::vector<std::byte> spare_;
};

}  // namespace weft
