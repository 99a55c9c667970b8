#pragma once

#include <torch/version.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "ml/torch/plan.h"
#include "ml/torch/streams.h"

// PyTorch 2.14 has renamed five methods.
#define WEFT_TORCH_HAS_SINGLE_NAMES (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14)
#if WEFT_TORCH_HAS_SINGLE_NAMES
#define WEFT_ALL_GATHER_SINGLE all_gather_single
#define WEFT_ALL_GATHER_SINGLE_COALESCED all_gather_single_coalesced
#define WEFT_REDUCE_SCATTER_SINGLE reduce_scatter_single
#define WEFT_REDUCE_SCATTER_SINGLE_COALESCED reduce_scatter_single_coalesced
#define WEFT_ALL_TO_ALL_SINGLE all_to_all_single
#else
#define WEFT_ALL_GATHER_SINGLE _allgather_base
#define WEFT_ALL_GATHER_SINGLE_COALESCED allgather_into_tensor_coalesced
#define WEFT_REDUCE_SCATTER_SINGLE _reduce_scatter_base
#define WEFT_REDUCE_SCATTER_SINGLE_COALESCED reduce_scatter_tensor_coalesced
#define WEFT_ALL_TO_ALL_SINGLE alltoall_base
#endif

namespace weft::ml::pytorch {

// One process group's backend, for CPU and CUDA tensors.
class Backend final : public c10d::Backend {
 public:
  using Tensors = std::vector<at::Tensor>;
  using Lists = std::vector<Tensors>;

  // Collective. `names` has each rank's number in the default group.
  Backend(c10d::Store& store, int rank, std::vector<int> names, Timeout timeout);

  // ---- The group (backend.cpp)

  const std::string getBackendName() const override { return "weft"; }
  c10::intrusive_ptr<Options> getBackendOptions() override;
  void setTimeout(std::chrono::milliseconds timeout) override { communicator_->set_timeout(timeout); }
  void setSequenceNumberForGroup() override {}
  std::uint64_t getSequenceNumberForGroup() override { return collectives_; }
  c10d::ErrorType getError() override;
  void abort() override { communicator_->abort(); }
  void shutdown() override;
  void eagerConnectSingleDevice(at::Device device) override;

  // A DeviceMesh needs this once the default group has a device_id.
  bool supportsSplitting() const override { return true; }
  c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store>& store,
                                          const std::vector<int>& ranks,
                                          const c10::intrusive_ptr<Options>& options) override;

  // ---- Messages and batches (backend_transfers.cpp)

  WorkPtr send(Tensors& tensors, int destination, int tag) override;
  WorkPtr recv(Tensors& tensors, int source, int tag) override;
  WorkPtr recvAnysource(Tensors& tensors, int tag) override;
  bool supportsCoalescing() const override { return true; }
  void startCoalescing() override;
  WorkPtr endCoalescing() override;

  // ---- Collectives (backend_collectives.cpp)

  WorkPtr barrier(const c10d::BarrierOptions& options) override;
  void monitoredBarrier(const c10d::BarrierOptions& options, bool waits_for_all) override;
  WorkPtr broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override;
  WorkPtr allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override;
  WorkPtr allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) override;
  WorkPtr reduce(Tensors& tensors, const c10d::ReduceOptions& options) override;
  WorkPtr gather(Lists& outputs, Tensors& inputs, const c10d::GatherOptions& options) override;
#if WEFT_TORCH_HAS_SINGLE_NAMES
  WorkPtr gather_single(at::Tensor& output, at::Tensor& input, const c10d::GatherOptions& options) override;
#endif
  WorkPtr scatter(Tensors& outputs, Lists& inputs, const c10d::ScatterOptions& options) override;
  WorkPtr allgather(Lists& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) override;
  WorkPtr allgather_coalesced(Lists& outputs, Tensors& inputs,
                              const c10d::AllgatherOptions& options) override;
  WorkPtr WEFT_ALL_GATHER_SINGLE(at::Tensor& output, at::Tensor& input,
                                 const c10d::AllgatherOptions& options) override;
  WorkPtr WEFT_ALL_GATHER_SINGLE_COALESCED(Tensors& outputs, Tensors& inputs,
                                           const c10d::AllgatherOptions& options) override;
  WorkPtr reduce_scatter(Tensors& outputs, Lists& inputs, const c10d::ReduceScatterOptions& options) override;
  WorkPtr WEFT_REDUCE_SCATTER_SINGLE(at::Tensor& output, at::Tensor& input,
                                     const c10d::ReduceScatterOptions& options) override;
  WorkPtr WEFT_REDUCE_SCATTER_SINGLE_COALESCED(Tensors& outputs, Tensors& inputs,
                                               const c10d::ReduceScatterOptions& options) override;
  WorkPtr alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) override;
  WorkPtr WEFT_ALL_TO_ALL_SINGLE(at::Tensor& output, at::Tensor& input,
                                 std::vector<std::int64_t>& output_splits,
                                 std::vector<std::int64_t>& input_splits,
                                 const c10d::AllToAllOptions& options) override;

 private:
  // What all of PyTorch's options have.
  struct Manner {
    template <class CallOptions>
    Manner(const CallOptions& options) : is_async(options.asyncOp), timeout(options.timeout) {}

    bool is_async;
    Timeout timeout;  // negative for the group's
  };
  struct Message {
    Transfer transfer;
    at::Tensor tensor;
  };
  struct Batch {
    c10::intrusive_ptr<CoalescedWork> work;
    std::vector<Message> on_gpu;  // they start together, at its end
  };

  WorkPtr collective(c10d::OpType type, at::Device device, Tensors results, Manner manner,
                     c10::function_ref<void(Plan&)> fill);
  WorkPtr transfer(Tensors& tensors, Transfer transfer);
  WorkPtr transfer_on_gpu(std::vector<Message> messages, Streams::Track track);
  WorkPtr add_to_batch(WorkPtr work);

  std::vector<int> names_;
  std::shared_ptr<Communicator> communicator_;
  Streams streams_;
  std::optional<at::Device> eager_device_;
  std::atomic<std::uint64_t> collectives_ = 0;

  std::mutex mutex_;
  std::optional<Batch> batch_;
  // PyTorch splits a backend once for each device, with the same store.
  c10::weak_intrusive_ptr<c10d::Store> last_split_store_{c10::intrusive_ptr<c10d::Store>()};
  c10::weak_intrusive_ptr<c10d::Backend> last_split_{c10::intrusive_ptr<c10d::Backend>()};
};

// For the calls that take one tensor, or one list, in a list.
template <class T>
const T& only(const std::vector<T>& list) {
  TORCH_CHECK_VALUE(list.size() == 1, "weft: a call takes one tensor or list for each process, not ",
                    list.size());
  return list.front();
}

}  // namespace weft::ml::pytorch
