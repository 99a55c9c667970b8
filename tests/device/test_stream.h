#pragma once

// What the stream-ordered scenarios share. Their ranks form a ring.

#include <mpi-ext.h>

#include <atomic>
#include <functional>

#include "tests/device/job.h"
#include "tests/device/stream_kernels.h"

namespace weft::test {

// Above every eager limit, and many slots with the tests' settings.
constexpr int kLargeBytes = 70001;

inline Data pattern(int rank, std::size_t size_bytes, int seed = 0) {
  return Problem{{ElementType::kUint8, Operator::kSum}, size_bytes, static_cast<std::uint64_t>(seed)}.input(
      rank);
}

// A buffer that any stream may use at once.
class Filled : public TestBuffer {
 public:
  explicit Filled(const Data& contents, Memory memory = Memory::kDevice, std::size_t misalignment = 0)
      : TestBuffer(memory, contents.size(), misalignment) {
    write(contents);
    check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  }
};

class TestStream {
 public:
  explicit TestStream(bool prepares = true) {
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    load_stream_kernels();
    if (prepares) {
      MPIX_Prepare_stream(stream_);
    }
  }
  TestStream(const TestStream&) = delete;
  TestStream& operator=(const TestStream&) = delete;
  ~TestStream() { cudaStreamDestroy(stream_); }

  cudaStream_t get() const { return stream_; }
  // The host makes no MPI call meanwhile. Gives the error code of the stream's operations.
  int finish() const {
    check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
    return MPIX_Check_stream(stream_);
  }

  void pass_on(const Job& job, const TestBuffer& out, const TestBuffer& in, int size_bytes) const {
    MPIX_Sendrecv_on_stream(out.data(), size_bytes, MPI_BYTE, next_of(job), 0, in.data(), size_bytes,
                            MPI_BYTE, previous_of(job), 0, job.comm, stream_);
  }

 private:
  cudaStream_t stream_ = nullptr;
};

// The executable of what `queue` puts on a stream. The graph itself is destroyed at once.
class Captured {
 public:
  Captured(const TestStream& stream, const std::function<void()>& queue) {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
    queue();
    check(cudaStreamEndCapture(stream.get(), &graph), "cudaStreamEndCapture");
    check(cudaGraphInstantiate(&executable_, graph, 0), "cudaGraphInstantiate");
    check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  }
  Captured(const Captured&) = delete;
  Captured& operator=(const Captured&) = delete;
  ~Captured() { cudaGraphExecDestroy(executable_); }

  void launch(const TestStream& stream) const {
    check(cudaGraphLaunch(executable_, stream.get()), "cudaGraphLaunch");
  }

 private:
  cudaGraphExec_t executable_ = nullptr;
};

// A kernel that holds up a stream until the host says so.
class Gate {
 public:
  explicit Gate(const TestStream& stream) : word_(Data(sizeof(std::uint64_t)), Memory::kPinned) {
    wait_on_stream(word(), stream.get());
  }
  void open() const { std::atomic_ref(*word()).store(1, std::memory_order_release); }

 private:
  std::uint64_t* word() const { return reinterpret_cast<std::uint64_t*>(word_.data()); }

  Filled word_;
};

inline void return_errors(const Job& job) {
  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

inline void expect_error(int code, std::initializer_list<std::string_view> parts) {
  const std::string message = message_of(code);
  for (const std::string_view part : parts) {
    expect(message.find(part) != std::string::npos, "expected '", part, "' in: ", message);
  }
}

}  // namespace weft::test
