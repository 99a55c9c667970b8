#pragma once

#include <c10/core/Event.h>

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "ml/group/communicator.h"
#include "ml/torch/staging.h"

namespace weft::ml::pytorch {

using WorkPtr = c10::intrusive_ptr<c10d::Work>;
using FuturePtr = c10::intrusive_ptr<c10::ivalue::Future>;

// What a Work says of itself.
struct Label {
  int rank = 0;
  c10d::OpType type = c10d::OpType::UNKNOWN;
  std::vector<at::Tensor> results;
};

// A call on CPU tensors.
class HostWork final : public c10d::Work {
 public:
  explicit HostWork(Label label) : Work(label.rank, label.type), results_(std::move(label.results)) {}

  // For a call that has ended well.
  static WorkPtr ended(Label label);
  // The call holds the work, and that its tensors, until it has ended.
  static WorkPtr start(Label label, Staging staging, std::shared_ptr<Communicator> communicator,
                       c10::function_ref<Result<Communicator::Ticket>(OnDone)> begin);

  bool wait(std::chrono::milliseconds timeout) override;
  int sourceRank() const override { return sender_; }
  std::vector<at::Tensor> result() override { return results_; }
  FuturePtr getFuture() override;

 private:
  void end(const Status& outcome, int sender);
  void settle(c10::ivalue::Future& future) const;

  std::vector<at::Tensor> results_;
  std::optional<Staging> staging_;
  std::shared_ptr<Communicator> communicator_;
  Communicator::Ticket ticket_;
  std::atomic<int> sender_ = -1;

  std::mutex future_mutex_;
  FuturePtr future_;  // only if someone asks
  std::optional<std::exception_ptr> outcome_;
};

// A call that has been queued on a CUDA stream.
class StreamWork final : public c10d::Work {
 public:
  // It ends with what is in the stream now.
  StreamWork(Label label, std::shared_ptr<Communicator> communicator, c10::Stream stream);

  // Only the current stream waits, unless there is a timeout.
  bool wait(std::chrono::milliseconds timeout) override;
  void synchronize() override;
  bool isCompleted() override { return end_.query(); }
  bool isSuccess() const override { return communicator_->failure().ok(); }
  std::vector<at::Tensor> result() override { return results_; }
  FuturePtr getFuture() override;

 private:
  std::vector<at::Tensor> results_;
  std::shared_ptr<Communicator> communicator_;
  c10::Stream stream_;
  c10::Event end_;
};

// The calls between startCoalescing() and endCoalescing().
class CoalescedWork final : public c10d::Work {
 public:
  explicit CoalescedWork(int rank) : Work(rank, c10d::OpType::COALESCED) {}

  void add(WorkPtr part) { parts_.push_back(std::move(part)); }
  void close() { is_closed_ = true; }

  bool wait(std::chrono::milliseconds timeout) override;
  bool isCompleted() override;
  bool isSuccess() const override;
  std::vector<at::Tensor> result() override;
  FuturePtr getFuture() override;

 private:
  std::vector<WorkPtr> parts_;
  bool is_closed_ = false;
};

}  // namespace weft::ml::pytorch
