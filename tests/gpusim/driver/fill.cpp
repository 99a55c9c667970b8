// Memsets. Those of device memory return before they have run.

#include <algorithm>

#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/rdma.h"
#include "tests/gpusim/driver/span.h"

namespace weft::gpusim {
namespace {

template <class Word>
void fill_row(std::byte* row, unsigned value, std::size_t count) {
  std::fill_n(reinterpret_cast<Word*>(row), count, static_cast<Word>(value));
}

struct Fill {
  explicit Fill(const CUDA_MEMSET_NODE_PARAMS& given) : parameters(given) {
    const unsigned word_bytes = given.elementSize;
    require(word_bytes == 1 || word_bytes == 2 || word_bytes == 4);
    require((given.dst | given.pitch) % word_bytes == 0 && given.width <= SIZE_MAX / word_bytes);
    box = {given.width * word_bytes, given.height};
    require(!box.is_empty());
    span = resolve({given.dst, Side::kDevice, given.pitch}, box);
  }

  void operator()(Stream& stream) const {
    if (!are_alive(stream, "a memset", {&span})) {
      return;
    }
    land_rdma_writes({&span});
    const auto fill = parameters.elementSize == 1   ? fill_row<std::uint8_t>
                      : parameters.elementSize == 2 ? fill_row<std::uint16_t>
                                                    : fill_row<std::uint32_t>;
    for (std::size_t row = 0; row < box.rows; ++row) {
      fill(span.row(box, row), parameters.value, parameters.width);
    }
  }

  Step step() const { return step_of(CU_GRAPH_NODE_TYPE_MEMSET, {"a memset", *this}); }

  CUDA_MEMSET_NODE_PARAMS parameters;
  Box box;
  Span span;
};

// With no stream it is the synchronous call.
void fill_in(std::optional<CUstream> stream_handle, const CUDA_MEMSET_NODE_PARAMS& parameters) {
  current_context();
  const auto stream = find_stream(stream_handle.value_or(nullptr));
  if (parameters.width == 0 || parameters.height == 0) {
    return;
  }
  const Fill fill(parameters);
  if (!stream_handle) {
    require_may_wait_for(*stream);
  }
  submit(*stream, fill.step());
  if (!stream_handle &&
      (!fill.span.is_hidden_from_cpu() || fill.span.asks_for_synchronous_memops(stream->context()))) {
    stream->synchronize();
  }
}

template <class Word>
CUresult fill(CUdeviceptr pointer, Word value, std::size_t count, std::optional<CUstream> stream = {},
              const char* name = __builtin_FUNCTION()) {
  return call([&] { fill_in(stream, {pointer, 0, value, sizeof(Word), count, 1}); }, name);
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemsetD8(CUdeviceptr pointer, unsigned char value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD8Async(CUdeviceptr pointer, unsigned char value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}

CUresult cuMemsetD16(CUdeviceptr pointer, unsigned short value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD16Async(CUdeviceptr pointer, unsigned short value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}

CUresult cuMemsetD32(CUdeviceptr pointer, unsigned value, std::size_t count) {
  return fill(pointer, value, count);
}

CUresult cuMemsetD32Async(CUdeviceptr pointer, unsigned value, std::size_t count, CUstream stream) {
  return fill(pointer, value, count, stream);
}

CUresult cuMemsetD2D8(CUdeviceptr pointer, std::size_t pitch, unsigned char value, std::size_t width,
                      std::size_t height) {
  return call([&] { fill_in({}, {pointer, pitch, value, 1, width, height}); });
}

CUresult cuMemsetD2D8Async(CUdeviceptr pointer, std::size_t pitch, unsigned char value, std::size_t width,
                           std::size_t height, CUstream stream) {
  return call([&] { fill_in(stream, {pointer, pitch, value, 1, width, height}); });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* dependencies,
                              std::size_t count, const CUDA_MEMSET_NODE_PARAMS* parameters,
                              CUcontext /*context*/) {
  return call([&] {
    require(parameters != nullptr);
    add_node(node, graph, dependencies, count, Fill(*parameters).step());
  });
}
