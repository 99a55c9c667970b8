// What the product assumes of the driver beyond the words of cuda.h. They matter most on real hardware.

#include <future>

#include "device/context.h"
#include "device/pointer.h"
#include "host/base/bytes.h"
#include "tests/device/job.h"

namespace weft::test {
namespace {

using device::Context;
using device::Driver;
using device::examine;

const Driver& driver() {
  static const std::unique_ptr<Driver> opened = Driver::open();
  expect(opened != nullptr, "there is no CUDA driver");
  return *opened;
}

std::unique_ptr<Context> adopt_current_context() {
  const TestBuffer buffer(Memory::kDevice, 1);
  return checked(Context::adopt(driver(), examine(driver(), buffer.data()).context));
}

void pointers_are_known_in_a_thread_without_a_context(const Job& /*job*/) {
  constexpr std::size_t kSize = 100;
  for (const Memory memory : {Memory::kDevice, Memory::kManaged, Memory::kPool, Memory::kVirtual,
                              Memory::kPinned, Memory::kPageable}) {
    const TestBuffer buffer(memory, kSize, 3);
    const device::PointerFacts facts =
        std::async(std::launch::async, [&] { return examine(driver(), buffer.data()); }).get();
    const int kind = static_cast<int>(memory);
    expect(facts.on_device() == (memory < Memory::kPinned), "memory ", kind, " has type ", facts.memory_type);
    expect(device::is_pinned(driver(), buffer.data(), kSize) == (memory == Memory::kPinned), "memory ", kind,
           " and pinning");
    expect(!device::is_pinned(driver(), buffer.data(), 64 * kMiB), "memory ", kind,
           " is pinned beyond its end");
  }
}

// The device-to-device copy is the one that CUDA lets return early.
void a_copy_just_before_a_call_is_seen(const Job& job) {
  const Problem problem = new_problem(kMiB);
  const TestBuffer source(Memory::kDevice, problem.size_bytes());
  source.write(problem.input(0));
  for (const Memory memory : {Memory::kDevice, Memory::kManaged, Memory::kPool, Memory::kVirtual}) {
    const TestBuffer buffer(memory, problem.size_bytes());
    Data tail(sizeof(int));
    // Before and after Weft has first seen the allocation.
    for (const std::size_t shift : {0, 4}) {
      const std::size_t size_bytes = problem.size_bytes() - shift;
      check(cudaMemcpy(buffer.data(), source.data() + shift, size_bytes, cudaMemcpyDefault), "cudaMemcpy");
      MPI_Sendrecv(buffer.data() + size_bytes - sizeof(int), 1, MPI_INT, job.rank, 0, tail.data(), 1, MPI_INT,
                   job.rank, 0, job.comm, MPI_STATUS_IGNORE);
      const Data all = source.read();
      expect_same(tail, Data(all.end() - sizeof(int), all.end()),
                  concat("memory ", static_cast<int>(memory)));
    }
  }
}

void a_reset_is_noticed_through_pinned_memory(const Job& /*job*/) {
  const std::unique_ptr<Context> first = adopt_current_context();
  expect(first->alive(), "a living context looks dead");
  check(cudaDeviceReset(), "cudaDeviceReset");
  expect(!first->alive(), "a context looks alive after a reset");
  select_gpu();
  const std::unique_ptr<Context> second = adopt_current_context();
  expect(second->alive() && !first->alive(), "a context is taken for its predecessor");
}

// A survivor's kernel may still write to the scratch of a rank that has died or reset its GPU.
void a_mapping_outlives_the_exporters_context(const Job& job) {
  constexpr std::size_t kSize = 2 * kMiB;
  const std::unique_ptr<Context> context = adopt_current_context();
  device::Owned<CUdeviceptr> memory;
  CUipcMemHandle handle{};
  if (job.rank == 0) {
    check(context->allocate(memory, kSize));
    check(driver().call(&Driver::ipc_get_mem_handle, &handle, memory.get()));
  }
  MPI_Bcast(&handle, sizeof(handle), MPI_BYTE, 0, job.comm);
  if (job.rank != 0) {
    check(context->map(memory, handle));
  }
  MPI_Barrier(job.comm);
  if (job.rank == 0) {
    check(cudaDeviceReset(), "cudaDeviceReset");
    select_gpu();
  }
  MPI_Barrier(job.comm);
  if (job.rank != 0) {
    check(cudaMemset(device::as_pointer(memory.get()), 1, kSize), "cudaMemset");
    check(cudaDeviceSynchronize(), "writing to the mapping");
  }
}

}  // namespace

std::span<const Scenario> driver_probes() {
  static constexpr Scenario kScenarios[] = {
      {"PointersAreKnownInAThreadWithoutAContext", pointers_are_known_in_a_thread_without_a_context},
      {"ACopyJustBeforeACallIsSeen", a_copy_just_before_a_call_is_seen},
      {"AResetIsNoticedThroughPinnedMemory", a_reset_is_noticed_through_pinned_memory},
      {"AMappingOutlivesTheExportersContext", a_mapping_outlives_the_exporters_context},
  };
  return kScenarios;
}

}  // namespace weft::test
