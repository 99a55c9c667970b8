#include "ml/torch/staging.h"

#include <ATen/MemoryOverlap.h>

namespace weft::ml::pytorch {
namespace {

// The tensors' own memory, if they lie in it one after the other.
std::optional<Memory> as_one_block(at::TensorList tensors) {
  Memory block;
  for (const at::Tensor& tensor : tensors) {
    if (tensor.numel() == 0) {
      continue;
    }
    auto* const data = static_cast<std::byte*>(tensor.data_ptr());
    const bool follows =
        block.empty() || (data == block.data() + block.size() && tensor.is_alias_of(tensors.front()));
    if (!follows || !tensor.is_contiguous() || tensor.is_conj() || tensor.is_neg()) {
      return std::nullopt;
    }
    block = {block.empty() ? data : block.data(), block.size() + tensor.nbytes()};
  }
  return block;
}

}  // namespace

bool is_expanded(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && tensor.numel() > 1 &&
         at::has_internal_overlap(tensor) == at::MemOverlap::Yes;
}

void Staging::hold(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK_VALUE(tensor.layout() == at::kStrided && !tensor.is_quantized() && !tensor.is_nested(),
                      "weft: sparse, quantized and nested tensors are not supported; make the tensor dense");
    TORCH_CHECK_VALUE(tensor.device() == device_, "weft: one call has tensors on ", device_, " and on ",
                      tensor.device());
    held_.push_back(tensor);
  }
}

std::pair<Memory, std::vector<at::Tensor>> Staging::make_block(at::TensorList tensors) {
  std::int64_t count = 0;
  for (const at::Tensor& tensor : tensors) {
    count += tensor.numel();
  }
  const at::Tensor& block = held_.emplace_back(at::empty({count}, tensors.front().options()));
  std::vector<at::Tensor> views;
  std::int64_t start = 0;
  for (const at::Tensor& tensor : tensors) {
    views.push_back(block.narrow(0, start, tensor.numel()).view(tensor.sizes()));
    start += tensor.numel();
  }
  return {{static_cast<std::byte*>(block.data_ptr()), block.nbytes()}, views};
}

Memory Staging::read(at::TensorList tensors, Memory output, std::optional<std::ptrdiff_t> in_place_at) {
  hold(tensors);
  const std::optional<Memory> own = as_one_block(tensors);
  if (own && (!overlap(*own, output) || own->data() - output.data() == in_place_at)) {
    return *own;
  }
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const auto [block, views] = make_block(tensors);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    views[index].copy_(tensors[index]);
  }
  return block;
}

Memory Staging::write(at::TensorList tensors) {
  hold(tensors);
  if (const std::optional<Memory> own = as_one_block(tensors)) {
    return *own;
  }
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const auto [block, views] = make_block(tensors);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    TORCH_CHECK_VALUE(!is_expanded(tensors[index]),
                      "weft: an expanded tensor cannot be an output, as its elements share memory");
    copies_.push_back({tensors[index], views[index]});
    if (!device_.is_cpu() && !tensors[index].is_contiguous()) {
      // CUDA loads the copy's kernel now. Behind the call, that would block the host until the call has
      // ended.
      views[index].copy_(tensors[index]);
    }
  }
  return block;
}

Memory Staging::read_and_write(const at::Tensor& tensor) {
  hold(tensor);
  if (const std::optional<Memory> own = as_one_block(tensor)) {
    return *own;
  }
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const auto [block, views] = make_block(tensor);
  Copy& copy = copies_.emplace_back(Copy{tensor, views.front().copy_(tensor)});
  for (std::int64_t dimension = 0; dimension < tensor.dim(); ++dimension) {
    if (tensor.stride(dimension) == 0) {
      copy = {copy.to.narrow(dimension, 0, 1), copy.from.narrow(dimension, 0, 1)};
    }
  }
  return block;
}

void Staging::write_back() const {
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  for (const Copy& copy : copies_) {
    copy.to.copy_(copy.from);
  }
}

}  // namespace weft::ml::pytorch
