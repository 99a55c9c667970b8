#pragma once

#include <ATen/ATen.h>

#include "ml/group/call.h"

namespace weft::ml::pytorch {

// Gives the tensors of one call as contiguous memory, in the order of their indexes, and keeps them alive. It
// copies what is laid out otherwise. A list becomes one block of memory.
class Staging {
 public:
  explicit Staging(at::Device device) : device_(device) {}

  at::Device device() const { return device_; }

  // The tensor is copied too if it overlaps `output`, unless they start at the given distance, as in place.
  Memory read(at::TensorList tensors, Memory output = {},
              std::optional<std::ptrdiff_t> in_place_at = std::nullopt);
  Memory write(at::TensorList tensors);
  // Of an expanded tensor, the first of the elements that share a place is written back.
  Memory read_and_write(const at::Tensor& tensor);
  // Once the call has ended, or behind it on its stream.
  void write_back() const;

  // All that the call uses.
  const std::vector<at::Tensor>& tensors() const { return held_; }

 private:
  struct Copy {
    at::Tensor to;
    at::Tensor from;
  };

  void hold(at::TensorList tensors);
  // A new block, and a view of it in the shape of each tensor.
  std::pair<Memory, std::vector<at::Tensor>> make_block(at::TensorList tensors);

  at::Device device_;
  std::vector<at::Tensor> held_;
  std::vector<Copy> copies_;
};

bool is_expanded(const at::Tensor& tensor);

}  // namespace weft::ml::pytorch
