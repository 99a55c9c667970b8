// MPICH's form of the stream-ordered calls.

#include "tests/device/test_stream.h"

namespace weft::test {
namespace {

class StreamComm {
 public:
  StreamComm(const Job& job, const TestStream& cuda) {
    MPI_Info info;
    cudaStream_t handle = cuda.get();
    MPI_Info_create(&info);
    MPI_Info_set(info, "type", "cudaStream_t");
    MPIX_Info_set_hex(info, "value", &handle, sizeof(cudaStream_t));
    MPIX_Stream_create(info, &stream_);
    MPI_Info_free(&info);
    MPIX_Stream_comm_create(job.comm, stream_, &comm_);
  }
  StreamComm(const StreamComm&) = delete;
  StreamComm& operator=(const StreamComm&) = delete;
  ~StreamComm() {
    MPI_Comm_free(&comm_);
    MPIX_Stream_free(&stream_);
  }

  operator MPI_Comm() const { return comm_; }

 private:
  MPIX_Stream stream_ = MPIX_STREAM_NULL;
  MPI_Comm comm_ = MPI_COMM_NULL;
};

// The messages are large, and each rank waits for its send first, so a start that blocked would hang.
void enqueued_transfers_start_and_end_apart(const Job& job) {
  const TestStream cuda;
  const StreamComm comm(job, cuda);
  for (const Memory memory : {Memory::kDevice, Memory::kPinned}) {
    const Filled out(pattern(job.rank, kLargeBytes), memory);
    const Filled in(Data(kLargeBytes + 5), memory);
    MPI_Status statuses[3] = {};
    const auto queue = [&] {
      MPI_Request requests[3];
      MPIX_Isend_enqueue(out.data(), kLargeBytes, MPI_BYTE, next_of(job), 4, comm, &requests[0]);
      MPIX_Irecv_enqueue(in.data(), kLargeBytes + 5, MPI_BYTE, MPI_ANY_SOURCE, 4, comm, &requests[1]);
      MPIX_Irecv_enqueue(in.data(), 1, MPI_BYTE, MPI_PROC_NULL, 4, comm, &requests[2]);
      MPIX_Wait_enqueue(&requests[0], MPI_STATUS_IGNORE);
      MPIX_Waitall_enqueue(3, requests, statuses);
    };
    const Captured graph(cuda, queue);
    for (int round = 0; round < 3; ++round) {
      out.write(pattern(job.rank, kLargeBytes, round));
      check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
      round == 0 ? queue() : graph.launch(cuda);
      cuda.finish();
      Data expected = pattern(previous_of(job), kLargeBytes, round);
      expected.resize(kLargeBytes + 5);
      expect_same(in.read(), expected, "the message");
      expect(statuses[1].MPI_SOURCE == previous_of(job) && statuses[2].MPI_SOURCE == MPI_PROC_NULL,
             "the statuses are wrong");
    }
  }
}

void enqueued_calls_block_their_stream(const Job& job) {
  const TestStream cuda;
  const StreamComm comm(job, cuda);
  const Filled value(data_of(std::vector{job.rank + 1}));
  MPI_Status status{};
  MPIX_Allreduce_enqueue(MPI_IN_PLACE, value.data(), 1, MPI_INT, MPI_MAX, comm);
  const Filled passed(data_of(std::vector{0}));
  MPIX_Send_enqueue(value.data(), 1, MPI_INT, next_of(job), 6, comm);
  MPIX_Recv_enqueue(passed.data(), 1, MPI_INT, previous_of(job), MPI_ANY_TAG, comm, &status);
  cuda.finish();
  expect(passed.read() == data_of(std::vector{job.size}) && status.MPI_TAG == 6,
         "the maximum did not go round");

  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
  expect_error(MPIX_Send_enqueue(nullptr, 0, MPI_INT, 0, 0, job.comm), {"has no CUDA stream"});
  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_ARE_FATAL);
}

}  // namespace

std::span<const Scenario> enqueue_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"EnqueuedTransfersStartAndEndApart", enqueued_transfers_start_and_end_apart},
      {"EnqueuedCallsBlockTheirStream", enqueued_calls_block_their_stream},
  };
  return kScenarios;
}

}  // namespace weft::test
