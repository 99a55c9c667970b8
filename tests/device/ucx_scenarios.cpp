// Messages between GPUs on different nodes: who moves the bytes, and what a death does.

#include <csignal>
#include <cstdio>

#include "tests/device/job.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

using gpusim::Counters;

constexpr int kCount = 100003;
constexpr std::size_t kSizeBytes = kCount * sizeof(int);

// Each of two ranks sends to the other.
class Exchange {
 public:
  explicit Exchange(const Job& job, Memory from = Memory::kDevice, Memory to = Memory::kDevice)
      : job_(job), problem_(new_problem(kCount)), sent_(from, kSizeBytes), received_(to, kSizeBytes) {
    expect(job.size == 2, "this scenario needs two ranks");
    sent_.write(problem_.input(job.rank));
  }

  int run() const {
    return MPI_Sendrecv(sent_.data(), kCount, MPI_INT, other(), 0, received_.data(), kCount, MPI_INT, other(),
                        0, job_.comm, MPI_STATUS_IGNORE);
  }

  void expect_arrival() const { expect_same(received_.read(), problem_.input(other()), problem_.describe()); }

 private:
  int other() const { return 1 - job_.rank; }

  const Job& job_;
  Problem problem_;
  TestBuffer sent_;
  TestBuffer received_;
};

// UCX waits for each of its copies through the host, and Weft for none.
void expect_warm_cost(const Job& job, std::size_t bytes_through_host, bool waits) {
  const Exchange exchange(job);
  exchange.run();
  MPI_Barrier(job.comm);
  const Counters before = gpusim::read_counters().value();
  exchange.run();
  const Counters after = gpusim::read_counters().value();
  const auto expect_growth = [&](auto counter, std::uint64_t growth, const char* what) {
    expect(after.*counter - before.*counter == growth, after.*counter - before.*counter, ' ', what);
  };
  expect_growth(&Counters::bytes_device_to_device, kSizeBytes - bytes_through_host,
                "bytes went between GPUs");
  expect_growth(&Counters::bytes_device_to_host, bytes_through_host, "bytes went to the host");
  expect_growth(&Counters::bytes_host_to_device, bytes_through_host, "bytes came from the host");
  expect_growth(&Counters::ipc_mappings, 0, "mappings were opened");
  expect_growth(&Counters::device_synchronizations, 0, "waits for the device");
  const std::uint64_t stream_waits = after.stream_synchronizations - before.stream_synchronizations;
  expect((stream_waits != 0) == waits, stream_waits, " waits for a stream");
  exchange.expect_arrival();
}

// Weft itself never maps the memory of another node.
void ucx_copies_a_message_from_gpu_to_gpu(const Job& job) {
  expect_warm_cost(job, 0, false);
}

void ucx_copies_a_message_through_the_host(const Job& job) {
  expect_warm_cost(job, kSizeBytes, true);
}

void weft_stages_a_message(const Job& job) {
  expect_warm_cost(job, kSizeBytes, false);
}

void ucx_may_take_one_end_alone(const Job& job) {
  for (const Memory memory : gpu_memories()) {
    for (const Exchange& exchange :
         {Exchange(job, memory, Memory::kDevice), Exchange(job, Memory::kDevice, memory)}) {
      exchange.run();
      exchange.expect_arrival();
    }
  }
}

// Rank 1 dies with one message offered and another asked for.
void a_death_between_nodes_is_an_error(const Job& job) {
  const Exchange exchange(job);
  const TestBuffer buffer(Memory::kDevice, 2 * kSizeBytes);
  exchange.run();
  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
  MPI_Barrier(job.comm);
  if (job.rank == 1) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Probe(0, 0, job.comm, MPI_STATUS_IGNORE);
    MPI_Irecv(buffer.data(), kCount, MPI_INT, 0, 0, job.comm, &request);
    MPI_Isend(buffer.data() + kSizeBytes, kCount, MPI_INT, 0, 0, job.comm, &request);
    std::raise(SIGKILL);
  }
  int code = MPI_SUCCESS;
  while (code == MPI_SUCCESS) {
    code = exchange.run();
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize after the failure");
  std::printf("rank 0 survived with a working GPU: %s\n", message_of(code).c_str());
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace

std::span<const Scenario> ucx_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"UcxCopiesAMessageFromGpuToGpu", ucx_copies_a_message_from_gpu_to_gpu},
      {"UcxCopiesAMessageThroughTheHost", ucx_copies_a_message_through_the_host},
      {"WeftStagesAMessage", weft_stages_a_message},
      {"UcxMayTakeOneEndAlone", ucx_may_take_one_end_alone},
      {"ADeathBetweenNodesIsAnError", a_death_between_nodes_is_an_error},
  };
  return kScenarios;
}

}  // namespace weft::test
