#include "bench/on_stream/contenders.h"

namespace weft::bench::on_stream {
namespace {

class Copy final : public Contender {
 public:
  Copy(const Buffers& buffers, cudaStream_t stream) : buffers_(buffers), stream_(stream) {}

  Library library() const override { return Library::kCopy; }
  void queue(const Row& row) override {
    const Row whole{Kind::kCopy, row.size_bytes};
    const std::span<float> input = buffers_.input(0, whole);
    check(cudaMemcpyAsync(buffers_.output(0, whole).data(), input.data(), input.size_bytes(),
                          cudaMemcpyDeviceToDevice, stream_),
          "cudaMemcpyAsync");
  }

 private:
  const Buffers& buffers_;
  cudaStream_t stream_;
};

}  // namespace

void add_copy(Contenders& contenders, const Buffers& buffers, cudaStream_t stream) {
  contenders.push_back(std::make_unique<Copy>(buffers, stream));
}

}  // namespace weft::bench::on_stream
