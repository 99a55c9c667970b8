#include "ml/torch/plan.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ml/torch/elements.h"

namespace weft::ml::pytorch {
namespace {

using enum Call::Kind;

template <class Numbers>
std::string listed(const Numbers& numbers) {
  std::string text;
  for (const auto number : numbers) {
    text += concat(text.empty() ? "" : ", ", number);
  }
  return concat('[', text, ']');
}

// Such as " of float32[2, 3]". Dimensions of size 1 are left out, since programs mix scalars and vectors of
// one.
std::string of_tensor(const at::Tensor& tensor) {
  c10::DimVector shape;
  for (const std::int64_t size : tensor.numel() > 1 ? tensor.sizes() : at::IntArrayRef()) {
    if (size != 1) {
      shape.push_back(size);
    }
  }
  if (shape.empty()) {
    shape.push_back(tensor.numel());
  }
  return concat(" of ", name_of(tensor.scalar_type()), listed(shape));
}

std::vector<std::size_t> bytes_of_each(at::TensorList tensors) {
  std::vector<std::size_t> sizes;
  for (const at::Tensor& tensor : tensors) {
    sizes.push_back(static_cast<std::size_t>(tensor.numel() * tensor.element_size()));
  }
  return sizes;
}

void check_types(const Call& call, at::TensorList tensors, const at::Tensor& model) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK_TYPE(tensor.scalar_type() == model.scalar_type(), "weft: ", call.description,
                     " has tensors of ", name_of(model.scalar_type()), " and of ",
                     name_of(tensor.scalar_type()));
  }
}

}  // namespace

// ---- With one tensor

void Plan::barrier() {
  add(kBarrier, "barrier");
}

void Plan::broadcast(const at::Tensor& tensor, std::int64_t root) {
  Call& call = add(kBroadcast, "broadcast");
  call.description += of_tensor(tensor);
  set_root(call, root);
  call.output = root == rank_ ? staging_.read(tensor) : staging_.write(tensor);
}

void Plan::all_reduce(const at::Tensor& tensor, const c10d::ReduceOp& op) {
  Call& call = add(kAllreduce, "all_reduce");
  set_operator(call, tensor, op);
  call.description += of_tensor(tensor);
  if (is_expanded(tensor)) {
    // It can hold the result only if all ranks repeat the same elements.
    call.description += concat(", expanded with the strides ", listed(tensor.strides()));
  }
  call.input = call.output = staging_.read_and_write(tensor);
}

void Plan::reduce(const at::Tensor& tensor, const c10d::ReduceOp& op, std::int64_t root) {
  Call& call = add(kReduce, "reduce");
  set_operator(call, tensor, op);
  call.description += of_tensor(tensor);
  set_root(call, root);
  call.output = root == rank_ ? staging_.write(tensor) : Memory();
  call.input = staging_.read(tensor, call.output, 0);
}

// ---- With a block for each rank

void Plan::gather(at::TensorList for_all, const at::Tensor& own, std::int64_t root) {
  Call& call = add(kGather, "gather");
  const auto [shares, start] = divide(call, root == rank_ ? for_all : at::TensorList(), own);
  TORCH_CHECK_VALUE(shares.empty(), "weft: the tensors of a gather differ in shape");
  set_root(call, root);
  call.output = root == rank_ ? staging_.write(for_all) : Memory();
  call.input = staging_.read(own, call.output, start);
}

void Plan::scatter(const at::Tensor& own, at::TensorList for_all, std::int64_t root) {
  Call& call = add(kScatter, "scatter");
  const auto [shares, start] = divide(call, root == rank_ ? for_all : at::TensorList(), own);
  TORCH_CHECK_VALUE(shares.empty(), "weft: the tensors of a scatter differ in shape");
  set_root(call, root);
  call.output = staging_.write(own);
  call.input = root == rank_ ? staging_.read(for_all, call.output, -start) : Memory();
}

void Plan::all_gather(at::TensorList for_all, const at::Tensor& own) {
  Call& call = add(kAllgather, "all_gather");
  auto [shares, start] = divide(call, for_all, own);
  call.output_shares = std::move(shares);
  call.output = staging_.write(for_all);
  call.input = staging_.read(own, call.output, start);
}

void Plan::reduce_scatter(const at::Tensor& own, at::TensorList for_all, const c10d::ReduceOp& op) {
  Call& call = add(kReduceScatter, "reduce_scatter");
  set_operator(call, own, op);
  auto [shares, start] = divide(call, for_all, own);
  call.input_shares = std::move(shares);
  call.output = staging_.write(own);
  call.input = staging_.read(for_all, call.output, -start);
}

std::pair<std::vector<std::size_t>, std::ptrdiff_t> Plan::divide(Call& call, at::TensorList for_all,
                                                                 const at::Tensor& own) const {
  check_types(call, for_all, own);
  if (for_all.size() == 1) {
    TORCH_CHECK_VALUE(for_all.front().numel() == size_ * own.numel(), "weft: ", call.description, " among ",
                      size_, " ranks has a tensor of ", own.numel(), " elements, so the other needs ",
                      size_ * own.numel(), ", not ", for_all.front().numel());
  } else if (!for_all.empty()) {
    TORCH_CHECK_VALUE(for_all[rank_].numel() == own.numel(), "weft: ", call.description, " has a tensor of ",
                      own.numel(), " elements, but this rank's in the list has ", for_all[rank_].numel());
  }
  const auto is_like_the_first = [&](const at::Tensor& tensor) {
    return tensor.sizes() == for_all.front().sizes() || of_tensor(tensor) == of_tensor(for_all.front());
  };
  if (std::all_of(for_all.begin(), for_all.end(), is_like_the_first)) {
    call.description += of_tensor(own);
    return {{}, rank_ * own.numel() * own.element_size()};
  }
  std::vector<std::size_t> shares = bytes_of_each(for_all);
  call.description += concat(" of ", name_of(own.scalar_type()), " in blocks of ", listed(shares), " bytes");
  const auto start =
      static_cast<std::ptrdiff_t>(std::accumulate(shares.begin(), shares.begin() + rank_, std::size_t{0}));
  return {std::move(shares), start};
}

at::TensorList Plan::one_for_each_rank(at::TensorList tensors, const char* call) const {
  TORCH_CHECK_VALUE(std::cmp_equal(tensors.size(), size_), "weft: ", call, " has a list of ", tensors.size(),
                    " tensors for ", size_, " ranks");
  return tensors;
}

// ---- All to all

void Plan::all_to_all(at::TensorList outputs, at::TensorList inputs) {
  Call& call = add(kAlltoall, "all_to_all");
  check_types(call, inputs, inputs.front());
  check_types(call, outputs, inputs.front());
  call.description += concat(" of ", name_of(inputs.front().scalar_type()));
  call.output_shares = bytes_of_each(outputs);
  call.input_shares = bytes_of_each(inputs);
  call.output = staging_.write(outputs);
  call.input = staging_.read(inputs, call.output);
}

void Plan::all_to_all_single(const at::Tensor& output, const at::Tensor& input, at::IntArrayRef output_splits,
                             at::IntArrayRef input_splits) {
  Call& call = add(kAlltoall, "all_to_all_single");
  check_types(call, output, input);
  call.description += concat(" of ", name_of(input.scalar_type()));
  call.output_shares = shares_of(output, output_splits);
  call.input_shares = shares_of(input, input_splits);
  // On a GPU, equal blocks save the ranks from telling each other their sizes.
  if (!staging_.device().is_cpu() && output_splits.empty() && input_splits.empty()) {
    TORCH_CHECK_VALUE(output.numel() == input.numel(), "weft: all_to_all_single has an input of ",
                      input.numel(), " elements and an output of ", output.numel());
    call.description += concat('[', input.numel(), ']');
    call.output_shares = call.input_shares = {};
  }
  call.output = staging_.write(output);
  call.input = staging_.read(input, call.output);
}

std::vector<std::size_t> Plan::shares_of(const at::Tensor& tensor, at::IntArrayRef splits) const {
  const std::int64_t rows = tensor.dim() == 0 ? 1 : tensor.size(0);
  const std::int64_t row_bytes = rows == 0 ? 0 : tensor.numel() / rows * tensor.element_size();
  if (splits.empty()) {
    TORCH_CHECK_VALUE(rows % size_ == 0, "weft: all_to_all_single cannot divide ", rows,
                      " rows equally among ", size_, " ranks");
    std::vector<std::size_t> equal(size_, static_cast<std::size_t>(rows / size_ * row_bytes));
    return equal;
  }
  const bool are_in_range = std::all_of(splits.begin(), splits.end(),
                                        [&](std::int64_t split) { return split >= 0 && split <= rows; });
  TORCH_CHECK_VALUE(std::cmp_equal(splits.size(), size_) && are_in_range &&
                        std::accumulate(splits.begin(), splits.end(), std::int64_t{0}) == rows,
                    "weft: the splits ", listed(splits), " of all_to_all_single do not divide ", rows,
                    " rows among ", size_, " ranks");
  std::vector<std::size_t> shares;
  for (const std::int64_t split : splits) {
    shares.push_back(static_cast<std::size_t>(split * row_bytes));
  }
  return shares;
}

// ---- What all have

Call& Plan::add(Call::Kind kind, const char* name) {
  return calls_.emplace_back(Call{.kind = kind, .description = name});
}

void Plan::set_root(Call& call, std::int64_t root) const {
  TORCH_CHECK_VALUE(root >= 0 && root < size_, "weft: ", call.description, " has the root ", root,
                    " in a group of ", size_);
  call.root = static_cast<int>(root);
  call.description += concat(" with root ", names_[root]);
}

void Plan::set_operator(Call& call, const at::Tensor& tensor, const c10d::ReduceOp& op) {
  call.description += concat(" (", name_of(op), ')');
  call.combination = combination_of(tensor.scalar_type(), op);
  if (op.op_ == c10d::ReduceOp::PREMUL_SUM) {
    call.factor = factor_for(call.combination, op);
  }
}

// Narrow floats take a float, which holds more of the program's number than their own type would.
Factor Plan::factor_for(const Combination& elements, const c10d::ReduceOp& op) {
  const auto* given = dynamic_cast<const c10d::NCCLPreMulSumSupplement*>(op.supplement_.get());
  TORCH_CHECK_VALUE(given != nullptr, "weft: PREMUL_SUM has no factor");
  const bool is_double = elements.reduction.type == ElementType::kDouble;
  Factor factor{.is_float = elements.narrow != NarrowFloat::kNone};
  const at::Tensor& tensor = given->tensor_factor;
  if (tensor.defined() && !tensor.is_cpu() && !staging_.device().is_cpu()) {
    staging_.read(tensor);
    factor.on_gpu = staging_.read(tensor.detach().to(is_double ? at::kDouble : at::kFloat)).data();
    return factor;
  }
  const double wide = tensor.defined() ? tensor.item<double>() : given->double_factor;
  const auto narrow = static_cast<float>(wide);
  std::memcpy(factor.value.data(), is_double ? static_cast<const void*>(&wide) : &narrow,
              is_double ? sizeof(wide) : sizeof(narrow));
  return factor;
}

std::vector<Call> Plan::take_calls() {
  for (std::size_t index = 0; calls_.size() > 1 && index < calls_.size(); ++index) {
    calls_[index].description += concat(" (", index + 1, " of ", calls_.size(), " coalesced)");
  }
  return std::move(calls_);
}

}  // namespace weft::ml::pytorch
