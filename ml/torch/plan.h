#pragma once

#include <torch/csrc/distributed/c10d/Types.hpp>

#include "ml/torch/staging.h"

namespace weft::ml::pytorch {

// Checks the arguments of PyTorch's collectives, and turns each into a Call. Several make a coalesced one.
class Plan {
 public:
  // `names` has each rank's number in the default group.
  Plan(at::Device device, int rank, std::span<const int> names)
      : staging_(device), rank_(rank), size_(static_cast<int>(names.size())), names_(names) {}

  void barrier();
  void broadcast(const at::Tensor& tensor, std::int64_t root);
  void all_reduce(const at::Tensor& tensor, const c10d::ReduceOp& op);
  void reduce(const at::Tensor& tensor, const c10d::ReduceOp& op, std::int64_t root);

  // What is `for_all` is either one tensor of equal blocks, or a tensor for each rank. Only the root's
  // counts.
  void gather(at::TensorList for_all, const at::Tensor& own, std::int64_t root);
  void scatter(const at::Tensor& own, at::TensorList for_all, std::int64_t root);
  // Here the tensors of a list may differ in shape.
  void all_gather(at::TensorList for_all, const at::Tensor& own);
  void reduce_scatter(const at::Tensor& own, at::TensorList for_all, const c10d::ReduceOp& op);

  void all_to_all(at::TensorList outputs, at::TensorList inputs);
  // The splits count rows, and are equal if there are none.
  void all_to_all_single(const at::Tensor& output, const at::Tensor& input, at::IntArrayRef output_splits,
                         at::IntArrayRef input_splits);

  // For a list that must have a tensor for each rank.
  at::TensorList one_for_each_rank(at::TensorList tensors, const char* call) const;

  Staging& staging() { return staging_; }
  std::vector<Call> take_calls();

 private:
  Call& add(Call::Kind kind, const char* name);
  void set_root(Call& call, std::int64_t root) const;
  void set_operator(Call& call, const at::Tensor& tensor, const c10d::ReduceOp& op);
  Factor factor_for(const Combination& elements, const c10d::ReduceOp& op);
  // Gives the blocks' bytes if their shapes differ, and where this rank's starts.
  std::pair<std::vector<std::size_t>, std::ptrdiff_t> divide(Call& call, at::TensorList for_all,
                                                             const at::Tensor& own) const;
  std::vector<std::size_t> shares_of(const at::Tensor& tensor, at::IntArrayRef splits) const;

  Staging staging_;
  int rank_;
  int size_;
  std::span<const int> names_;
  std::vector<Call> calls_;
};

}  // namespace weft::ml::pytorch
