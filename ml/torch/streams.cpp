#include "ml/torch/streams.h"

#include <c10/core/StreamGuard.h>

#include "ml/torch/errors.h"

namespace weft::ml::pytorch {

c10::Stream Streams::stream_for(at::Device gpu, std::optional<Track> track) {
  const c10::impl::VirtualGuardImpl devices(gpu.type());
  const std::lock_guard<std::mutex> held(mutex_);
  gpu_ = gpu;
  if (!track) {
    return devices.getStream(gpu);
  }
  if (!streams_.contains(*track)) {
    // Each pool has 32 streams, which then repeat. No send may come to lie behind a receive.
    const bool is_high_priority = track->first != c10d::OpType::SEND;
    streams_.emplace(*track, devices.getStreamFromGlobalPool(gpu, is_high_priority));
  }
  return streams_.at(*track);
}

WorkPtr Streams::run(Label label, std::optional<Track> track, Staging& staging,
                     c10::function_ref<void()> stage, c10::function_ref<void(void*)> enqueue) {
  const at::Device gpu = staging.device();
  TORCH_CHECK_VALUE(gpu.is_cuda(), "weft: tensors must be on the CPU or on a CUDA device, not on ", gpu);
  check(communicator_->use_gpu(gpu.index()));
  const c10::impl::VirtualGuardImpl devices(gpu.type());
  const c10::Stream stream = stream_for(gpu, track);
  if (const c10::Stream current = devices.getStream(gpu); current != stream) {
    c10::Event inputs_are_ready(gpu.type());
    inputs_are_ready.record(current);
    inputs_are_ready.block(stream);
  }
  const c10::StreamGuard guard(stream);
  stage();
  // To hold a tensor until wait() is not enough: that only orders one stream, and the tensor may be
  // another's.
  for (const at::Tensor& tensor : staging.tensors()) {
    if (tensor.numel() != 0) {
      devices.recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
    }
  }
  enqueue(stream.native_handle());
  staging.write_back();
  return c10::make_intrusive<StreamWork>(std::move(label), communicator_, stream);
}

bool Streams::have_been_used() {
  const std::lock_guard<std::mutex> held(mutex_);
  return gpu_.has_value();
}

void Streams::drain(std::optional<at::Device> gpu) {
  std::unique_lock<std::mutex> held(mutex_);
  gpu = gpu_ ? gpu_ : gpu;
  const bool has_collectives = streams_.contains(kCollectives);
  held.unlock();
  if (!gpu) {
    return;
  }
  c10::impl::VirtualGuardImpl(gpu->type()).getStream(*gpu).synchronize();
  if (has_collectives) {
    stream_for(*gpu, kCollectives).synchronize();
  }
}

}  // namespace weft::ml::pytorch
