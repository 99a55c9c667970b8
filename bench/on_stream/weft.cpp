#include "bench/on_stream/contenders.h"
#include "weft/image_team.h"
#include "weft/runtime.h"
#include "weft/stream.h"

namespace weft::bench::on_stream {
namespace {

Collective collective_for(const Row& row, const Buffers& buffers, int image) {
  const std::span<float> input = buffers.input(image, row);
  const std::span<float> output = buffers.output(image, row);
  switch (row.kind) {
    case Kind::kAllreduce:
      return Collective::allreduce(input, output, Op::kSum);
    case Kind::kReduceScatter:
      return Collective::reduce_scatter(input, output, Op::kSum);
    case Kind::kAllgather:
      return Collective::allgather(input, output);
    case Kind::kBroadcast:
      return Collective::broadcast(output, Rank{0});
    default:
      return Collective::alltoall(input, output);
  }
}

class WeftProcesses final : public Contender {
 public:
  WeftProcesses(const Buffers& buffers, cudaStream_t stream, bool registers)
      : buffers_(buffers), stream_(runtime_.world(), stream) {
    if (registers) {
      window_ = Window<float>::register_memory(runtime_.world(), buffers.all());
    }
  }

  Library library() const override { return window_ ? Library::kWeftRegistered : Library::kWeft; }
  void queue(const Row& row) override {
    const Collective call = collective_for(row, buffers_, 0);
    stream_.run(window_ ? call.in(*window_) : call);
  }
  void check_library() override { stream_.check(); }
  void finish() override {
    if (window_) {
      window_->free();
    }
  }

 private:
  const Buffers& buffers_;
  Runtime runtime_;
  Stream stream_;
  std::optional<Window<float>> window_;
};

// Images of one process reach each other's buffers with no window.
class WeftImages final : public Contender {
 public:
  WeftImages(const Buffers& buffers, cudaStream_t stream)
      : buffers_(buffers),
        stream_(runtime_.world(), stream),
        images_(runtime_.world(), buffers.crew().local_images) {}

  Library library() const override { return Library::kWeft; }
  void queue(const Row& row) override {
    calls_.clear();
    for (int image = 0; image < images_.local_count(); ++image) {
      calls_.push_back(collective_for(row, buffers_, image));
    }
    stream_.run(images_, calls_);
  }
  void check_library() override { stream_.check(); }

 private:
  const Buffers& buffers_;
  Runtime runtime_;
  Stream stream_;
  ImageTeam images_;
  std::vector<Collective> calls_;
};

}  // namespace

void add_weft(Contenders& contenders, const Buffers& buffers, cudaStream_t stream) {
  if (buffers.crew().local_images > 1) {
    contenders.push_back(std::make_unique<WeftImages>(buffers, stream));
    return;
  }
  for (const bool registers : {false, true}) {
    contenders.push_back(std::make_unique<WeftProcesses>(buffers, stream, registers));
  }
}

}  // namespace weft::bench::on_stream
