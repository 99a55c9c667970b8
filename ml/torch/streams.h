#pragma once

#include <map>

#include "ml/torch/work.h"

namespace weft::ml::pytorch {

// Orders a group's calls on CUDA tensors with PyTorch's streams and its caching allocator. It uses only
// PyTorch's interface for any device, so it needs no header of CUDA's.
class Streams {
 public:
  // Calls on one track share a stream. Sends and receives get one for each rank, so that none holds up
  // another.
  using Track = std::pair<c10d::OpType, int>;
  static constexpr Track kCollectives{c10d::OpType::UNKNOWN, 0};

  explicit Streams(std::shared_ptr<Communicator> communicator) : communicator_(std::move(communicator)) {}

  // Without a track it uses the current stream. `stage` runs with the chosen stream current, and `enqueue`
  // gets that as a cudaStream_t.
  WorkPtr run(Label label, std::optional<Track> track, Staging& staging, c10::function_ref<void()> stage,
              c10::function_ref<void(void*)> enqueue);
  // Blocks until the group's collectives, and the current stream of its GPU, have ended. Without `gpu` that
  // needs an earlier call, so a barrier makes no context on a GPU that the program has not chosen.
  void drain(std::optional<at::Device> gpu);
  bool have_been_used();

 private:
  c10::Stream stream_for(at::Device gpu, std::optional<Track> track);

  std::shared_ptr<Communicator> communicator_;
  std::mutex mutex_;
  std::optional<at::Device> gpu_;
  std::map<Track, c10::Stream> streams_;
};

}  // namespace weft::ml::pytorch
