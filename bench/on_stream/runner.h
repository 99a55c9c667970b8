#pragma once

#include "bench/on_stream/contenders.h"

namespace weft::bench::on_stream {

// One library on one row. All processes make the same calls.
class Runner {
 public:
  // A batch is so many calls, which a graph holds together.
  Runner(Contender& contender, const Buffers& buffers, cudaStream_t stream, const Row& row, int batch_calls);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  Library library() const { return contender_.library(); }
  // Gives the seconds of all batches by the slowest GPU's clock, and throws if the result is wrong.
  double run(int batches) const;

 private:
  void queue_calls() const;
  void queue_batch() const;
  void capture();
  double run_checked(int batches) const;

  Contender& contender_;
  const Buffers& buffers_;
  cudaStream_t stream_;
  Row row_;
  int batch_calls_;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t end_ = nullptr;
  cudaGraphExec_t graph_ = nullptr;
};

}  // namespace weft::bench::on_stream
