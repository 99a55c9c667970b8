// MPI's collectives and packing calls on GPU buffers. The suite in tests/mpi_shim has many more cases, but
// needs GoogleTest.

#include <cstring>

#include "tests/device/job.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

constexpr int kLargeCount = 100003;

Data ints(int count, int value) {
  const std::vector<int> values(count, value);
  Data data(count * sizeof(int));
  std::memcpy(data.data(), values.data(), data.size());
  return data;
}

void check_reductions(const Job& job, Memory memory, int count) {
  const TestBuffer input(memory, count * sizeof(int));
  const TestBuffer output(memory, count * sizeof(int));
  const int sum = job.size * (job.size + 1) / 2;
  const int root = job.size - 1;
  MPI_Request request = MPI_REQUEST_NULL;
  const auto expect_output = [&](const char* call, int value) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_same(output.read(), ints(count, value), concat(call, " of ", count, " ints"));
    output.write(ints(count, 3));
  };
  input.write(ints(count, job.rank + 1));

  MPI_Allreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, job.comm);
  expect_output("MPI_Allreduce", sum);
  MPI_Iallreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, job.comm, &request);
  expect_output("MPI_Iallreduce", sum);
  MPI_Reduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, root, job.comm);
  expect_output("MPI_Reduce", job.rank == root ? sum : 3);
  MPI_Ireduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, root, job.comm, &request);
  expect_output("MPI_Ireduce", job.rank == root ? sum : 3);
  MPI_Reduce_local(input.data(), output.data(), count, MPI_INT, MPI_SUM);
  expect_output("MPI_Reduce_local", job.rank + 4);
}

void every_reduction_takes_gpu_buffers(const Job& job) {
  for (const int count : {1, kLargeCount}) {
    for (const Memory memory : gpu_memories()) {
      check_reductions(job, memory, count);
    }
    check_reductions(job, job.rank == 1 ? Memory::kPageable : Memory::kDevice, count);
  }
}

void a_large_broadcast_follows_its_roots_memory(const Job& job) {
  const TestBuffer buffer(job.rank == 1 ? Memory::kPageable : Memory::kDevice, kLargeCount * sizeof(int));
  for (const int root : {0, 1, 0}) {
    buffer.write(ints(kLargeCount, job.rank));
    MPI_Bcast(buffer.data(), kLargeCount, MPI_INT, root, job.comm);
    expect_same(buffer.read(), ints(kLargeCount, root), concat("MPI_Bcast from rank ", root));
    expect(job.last_path().starts_with(root == 1 ? "shared memory" : "messages"), "the path is ",
           job.last_path());
  }
}

void calls_that_only_move_data_keep_it_off_the_host(const Job& job) {
  const TestBuffer block(Memory::kDevice, kLargeCount * sizeof(int));
  const TestBuffer all(Memory::kDevice, job.size * (kLargeCount * sizeof(int)));
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(100, 1, 50, MPI_INT, &column);
  MPI_Type_commit(&column);
  const auto move_data = [&] {
    int position = 0;
    MPI_Bcast(block.data(), kLargeCount, MPI_INT, 0, job.comm);
    MPI_Pack(block.data(), 1, column, all.data(), kLargeCount, &position, job.comm);
    MPI_Gather(block.data(), kLargeCount, MPI_INT, all.data(), kLargeCount, MPI_INT, 0, job.comm);
    MPI_Allgather(block.data(), kLargeCount, MPI_INT, all.data(), kLargeCount, MPI_INT, job.comm);
    MPI_Barrier(job.comm);
  };
  for (int pass = 0; pass < 3; ++pass) {
    move_data();  // tries the links, and maps
  }
  block.write(ints(kLargeCount, job.rank + 1));
  const gpusim::Counters before = gpusim::read_counters().value();
  move_data();
  const gpusim::Counters after = gpusim::read_counters().value();
  expect(after.bytes_device_to_host == before.bytes_device_to_host &&
             after.bytes_host_to_device == before.bytes_host_to_device,
         "bytes passed through the host");
  expect_same(all.read(), ints(job.size * kLargeCount, 1), "the gathered blocks");
  MPI_Type_free(&column);
}

}  // namespace

std::span<const Scenario> collective_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"EveryReductionTakesGpuBuffers", every_reduction_takes_gpu_buffers},
      {"ALargeBroadcastFollowsItsRootsMemory", a_large_broadcast_follows_its_roots_memory},
      {"CallsThatOnlyMoveDataKeepItOffTheHost", calls_that_only_move_data_keep_it_off_the_host},
  };
  return kScenarios;
}

}  // namespace weft::test
