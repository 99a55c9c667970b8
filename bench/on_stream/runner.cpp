#include "bench/on_stream/runner.h"

#include <mpi.h>

#include "bench/on_stream/report.h"

namespace weft::bench::on_stream {

Runner::Runner(Contender& contender, const Buffers& buffers, cudaStream_t stream, const Row& row,
               int batch_calls)
    : contender_(contender), buffers_(buffers), stream_(stream), row_(row), batch_calls_(batch_calls) {
  check(cudaEventCreate(&start_), "cudaEventCreate");
  check(cudaEventCreate(&end_), "cudaEventCreate");
  if (row_.is_in_graph) {
    capture();
  }
}

Runner::~Runner() {
  if (graph_ != nullptr) {
    cudaGraphExecDestroy(graph_);
  }
  cudaEventDestroy(start_);
  cudaEventDestroy(end_);
}

void Runner::capture() {
  cudaGraph_t graph = nullptr;
  check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  queue_calls();
  check(cudaStreamEndCapture(stream_, &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&graph_, graph, 0), "cudaGraphInstantiate");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
}

void Runner::queue_calls() const {
  for (int call = 0; call < batch_calls_; ++call) {
    contender_.queue(row_);
  }
}

void Runner::queue_batch() const {
  if (row_.is_in_graph) {
    check(cudaGraphLaunch(graph_, stream_), "cudaGraphLaunch");
  } else {
    queue_calls();
  }
}

double Runner::run(int batches) const {
  try {
    return run_checked(batches);
  } catch (const std::exception& failure) {
    throw std::runtime_error(title_of(row_) + " (" + title_of(library()) + "): " + failure.what());
  }
}

double Runner::run_checked(int batches) const {
  Row checked = row_;
  checked.kind = library() == Library::kCopy ? Kind::kCopy : row_.kind;
  buffers_.reset(checked);
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  MPI_Barrier(MPI_COMM_WORLD);

  check(cudaEventRecord(start_, stream_), "cudaEventRecord");
  for (int batch = 0; batch < batches; ++batch) {
    queue_batch();
  }
  check(cudaEventRecord(end_, stream_), "cudaEventRecord");
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  contender_.check_library();
  buffers_.verify(checked);

  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_, end_), "cudaEventElapsedTime");
  MPI_Allreduce(MPI_IN_PLACE, &milliseconds, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  return static_cast<double>(milliseconds) / 1e3;
}

}  // namespace weft::bench::on_stream
