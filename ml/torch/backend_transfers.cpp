#include "ml/torch/backend.h"
#include "ml/torch/errors.h"

namespace weft::ml::pytorch {
namespace {

c10d::OpType type_of(const Transfer& transfer) {
  if (transfer.is_send) {
    return c10d::OpType::SEND;
  }
  return transfer.rank == Transfer::kFromAnyRank ? c10d::OpType::RECVANYSOURCE : c10d::OpType::RECV;
}

Transfer staged(Transfer transfer, const at::Tensor& tensor, Staging& staging) {
  transfer.data = transfer.is_send ? staging.read(tensor) : staging.write(tensor);
  return transfer;
}

int checked_rank(int rank, int size) {
  TORCH_CHECK_VALUE(rank >= 0 && rank < size, "weft: there is no rank ", rank, " in a group of ", size);
  return rank;
}

}  // namespace

WorkPtr Backend::send(Tensors& tensors, int destination, int tag) {
  return transfer(tensors, {.is_send = true, .rank = checked_rank(destination, size_), .tag = tag});
}

WorkPtr Backend::recv(Tensors& tensors, int source, int tag) {
  return transfer(tensors, {.rank = checked_rank(source, size_), .tag = tag});
}

WorkPtr Backend::recvAnysource(Tensors& tensors, int tag) {
  TORCH_CHECK_VALUE(only(tensors).is_cpu(), "weft: a receive into a CUDA tensor must name its source");
  return transfer(tensors, {.rank = Transfer::kFromAnyRank, .tag = tag});
}

WorkPtr Backend::transfer(Tensors& tensors, Transfer transfer) {
  const at::Tensor& tensor = only(tensors);
  if (tensor.is_cpu()) {
    TORCH_CHECK_VALUE(transfer.tag >= 0, "weft: the tag is ", transfer.tag, ", but must be 0 or more");
    Staging staging(at::kCPU);
    transfer = staged(transfer, tensor, staging);
    return add_to_batch(
        HostWork::start({rank_, type_of(transfer), tensors}, std::move(staging), communicator_,
                        [&](OnDone on_done) { return communicator_->start(transfer, std::move(on_done)); }));
  }
  transfer.tag = 0;  // as with NCCL: a stream could not let a later message overtake
  if (const std::lock_guard<std::mutex> held(mutex_); batch_) {
    batch_->on_gpu.push_back({transfer, tensor});
    return batch_->work;
  }
  return transfer_on_gpu({{transfer, tensor}}, {type_of(transfer), transfer.rank});
}

WorkPtr Backend::transfer_on_gpu(std::vector<Message> messages, Streams::Track track) {
  Label label{rank_, track.first};
  for (const Message& message : messages) {
    label.results.push_back(message.tensor);
  }
  Staging staging(messages.front().tensor.device());
  std::vector<Transfer> transfers;
  const auto stage = [&] {
    for (const Message& message : messages) {
      transfers.push_back(staged(message.transfer, message.tensor, staging));
    }
  };
  return streams_.run(std::move(label), track, staging, stage,
                      [&](void* stream) { check(communicator_->enqueue(transfers, stream)); });
}

// PyTorch leaves a batch open if one of its calls throws, so a new one takes its place.
void Backend::startCoalescing() {
  std::optional<Batch> replaced = Batch{c10::make_intrusive<CoalescedWork>(rank_)};
  const std::lock_guard<std::mutex> held(mutex_);
  batch_.swap(replaced);
}

WorkPtr Backend::endCoalescing() {
  std::unique_lock<std::mutex> held(mutex_);
  std::optional<Batch> batch = std::exchange(batch_, std::nullopt);
  held.unlock();
  TORCH_CHECK(batch, "weft: no batch has been started");
  if (!batch->on_gpu.empty()) {
    batch->work->add(transfer_on_gpu(std::move(batch->on_gpu), {c10d::OpType::COALESCED, 0}));
  }
  batch->work->close();
  return batch->work;
}

WorkPtr Backend::add_to_batch(WorkPtr work) {
  if (const std::lock_guard<std::mutex> held(mutex_); batch_) {
    batch_->work->add(work);
  }
  return work;
}

}  // namespace weft::ml::pytorch
