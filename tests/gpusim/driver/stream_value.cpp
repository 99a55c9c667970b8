// Streams that wait for a word of memory, or write one.

#include <thread>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/rdma.h"
#include "tests/gpusim/driver/span.h"

namespace weft::gpusim {
namespace {

template <class Word>
Span resolve_word(CUdeviceptr address) {
  require(address % sizeof(Word) == 0);
  Span span = resolve({address}, {sizeof(Word)});
  if (span.allocation->kind == Allocation::kManaged) {
    refuse(CUDA_ERROR_INVALID_VALUE, concat(hex(address), " is managed memory"));
  }
  return span;
}

template <class Word>
std::atomic_ref<Word> word_of(const Span& span) {
  return std::atomic_ref(*reinterpret_cast<Word*>(span.data));
}

template <class Word>
bool meets(Word word, Word value, unsigned condition) {
  switch (condition) {
    case CU_STREAM_WAIT_VALUE_EQ:
      return word == value;
    case CU_STREAM_WAIT_VALUE_AND:
      return (word & value) != 0;
    case CU_STREAM_WAIT_VALUE_NOR:
      return ~(word | value) != 0;
    default:
      return static_cast<std::make_signed_t<Word>>(word - value) >= 0;
  }
}

template <class Word>
void wait_for_value(CUstream handle, CUdeviceptr address, Word value, unsigned flags) {
  require((flags & CU_STREAM_WAIT_VALUE_FLUSH) == 0, CUDA_ERROR_NOT_SUPPORTED);
  require(flags <= CU_STREAM_WAIT_VALUE_NOR);
  const Span span = resolve_word<Word>(address);
  Operation wait = wait_for_memory(concat("the wait for ", value, " at ", hex(address)), [=] {
    return meets(word_of<Word>(span).load(std::memory_order_acquire), value, flags);
  });
  wait.run = [span, poll = std::move(wait.run)](Stream& stream) {
    if (are_alive(stream, "the wait for a value", {&span})) {
      poll(stream);
    }
  };
  submit(*find_stream(handle), step_of(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, std::move(wait)));
}

template <class Word>
void write_value(CUstream handle, CUdeviceptr address, Word value, unsigned flags) {
  require(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
  const auto write = [span = resolve_word<Word>(address), value](Stream& stream) {
    if (are_alive(stream, "the write of a value", {&span})) {
      land_rdma_writes({&span});
      word_of<Word>(span).store(value, std::memory_order_release);
    }
  };
  submit(*find_stream(handle), step_of(CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, {"the write of a value", write}));
}

}  // namespace

Operation wait_for_memory(std::string name, std::function<bool()> is_met) {
  const auto poll = [is_met = std::move(is_met)](Stream& stream) {
    constexpr std::chrono::microseconds kStep{10};
    constexpr std::chrono::microseconds kLongestPause{400};
    for (auto pause = kStep; stream.context().fault == CUDA_SUCCESS;
         pause = std::min(pause + kStep, kLongestPause)) {
      const std::uint64_t inquiry = Pulse::inquiry();
      if (is_met()) {
        return;
      }
      stream.pulse().note_waiting(Pulse::kPolling);
      stream.pulse().confirm_stuck(inquiry);
      std::this_thread::sleep_for(pause);
    }
  };
  return {std::move(name), poll};
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return call([&] { wait_for_value(stream, address, value, flags); });
}

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  return call([&] { wait_for_value(stream, address, value, flags); });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags) {
  return call([&] { write_value(stream, address, value, flags); });
}

CUresult cuStreamWriteValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
  return call([&] { write_value(stream, address, value, flags); });
}
