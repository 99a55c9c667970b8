// The libraries that are compared. All processes make the same calls.
#pragma once

#include <vector>

#include "bench/on_stream/buffers.h"

namespace weft::bench::on_stream {

class Contender {
 public:
  virtual ~Contender() = default;

  virtual Library library() const = 0;
  // Puts one call for all local images on the stream.
  virtual void queue(const Row& row) = 0;
  // After the stream has been waited for. It throws the library's failure.
  virtual void check_library() {}
  // No graph holds its calls any more.
  virtual void finish() {}
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

// Processes with plain and with registered buffers, or images.
void add_weft(Contenders& contenders, const Buffers& buffers, cudaStream_t stream);
// One buffer of the row's size, within the GPU.
void add_copy(Contenders& contenders, const Buffers& buffers, cudaStream_t stream);
// NCCL itself, and not through Weft. Gives a sentence that names its version, or says why it cannot run.
std::string add_nccl(Contenders& contenders, const Buffers& buffers, cudaStream_t stream);

}  // namespace weft::bench::on_stream
