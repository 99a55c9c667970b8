// What the product assumes of the driver beyond the words of cuda.h. They matter most on real hardware.

#include <chrono>
#include <future>

#include "device/context.h"
#include "device/pointer.h"
#include "host/base/bytes.h"
#include "tests/device/job.h"
#include "tests/device/local_team.h"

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

// Holds up the default stream until the end of the scope, or for `limit` if the thread waits for the stream.
class Holdup {
 public:
  explicit Holdup(std::chrono::milliseconds limit) : limit_(limit) {
    check(cudaLaunchHostFunc(nullptr, hold, this), "cudaLaunchHostFunc");
  }
  Holdup(const Holdup&) = delete;
  Holdup& operator=(const Holdup&) = delete;
  ~Holdup() {
    release_.set_value();
    cudaDeviceSynchronize();
  }

 private:
  static void hold(void* argument) {
    const auto& self = *static_cast<const Holdup*>(argument);
    self.released_.wait_for(self.limit_);
  }

  std::chrono::milliseconds limit_;
  std::promise<void> release_;
  std::future<void> released_ = release_.get_future();
};

// Sends one int to this rank.
int fetch(const Job& job, const void* from, Data& to) {
  return MPI_Sendrecv(from, 1, MPI_INT, job.rank, 0, to.data(), 1, MPI_INT, job.rank, 0, job.comm,
                      MPI_STATUS_IGNORE);
}

void pointers_are_known_in_a_thread_without_a_context(const Job& /*job*/) {
  constexpr std::size_t kSize = 100;
  std::vector<Memory> memories = gpu_memories();
  memories.push_back(Memory::kPinned);
  memories.push_back(Memory::kPageable);
  for (const Memory memory : memories) {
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

void sync_memops_can_be_set_on_every_kind_of_memory(const Job& /*job*/) {
  for (const Memory memory : gpu_memories()) {
    const TestBuffer buffer(memory, 1);
    CUcontext context = checked(device::context_for(driver(), examine(driver(), buffer.data())));
    check(device::synchronize_memory_operations(driver(), context, buffer.data()));
    unsigned int flags = 0;
    check(driver().call(&Driver::ctx_get_flags, &flags));
    expect(examine(driver(), buffer.data()).sync_memops != 0 || (flags & CU_CTX_SYNC_MEMOPS) != 0, "memory ",
           static_cast<int>(memory), " lacks the attribute, and its context has the flags ", flags);
  }
}

// The device-to-device copy is the one that CUDA lets return early.
void a_copy_just_before_a_call_is_seen(const Job& job) {
  Data values(2 * sizeof(int), std::byte{1});
  values.back() = std::byte{2};
  const TestBuffer source(Memory::kDevice, values.size());
  source.write(values);
  Data seen(sizeof(int));
  // Weft's set-up in a context may wait for the device, which would hide a miss.
  fetch(job, TestBuffer(Memory::kDevice, sizeof(int)).data(), seen);
  for (const Memory memory : gpu_memories()) {
    const TestBuffer buffer(memory, sizeof(int));
    // Before and after Weft has first seen the allocation.
    for (const std::size_t offset : {std::size_t{0}, sizeof(int)}) {
      const Holdup holdup(std::chrono::milliseconds(50));
      check(cudaMemcpy(buffer.data(), source.data() + offset, sizeof(int), cudaMemcpyDefault), "cudaMemcpy");
      fetch(job, buffer.data(), seen);
      expect_same(seen, Data(values.data() + offset, values.data() + offset + sizeof(int)),
                  concat("memory ", static_cast<int>(memory), ", offset ", offset));
    }
  }
}

// The control of the probe above. It reads as Weft does, in a process where Weft has set nothing.
void a_copy_is_missed_without_sync_memops(const Job& /*job*/) {
  const Data values(sizeof(int), std::byte{7});
  const TestBuffer source(Memory::kDevice, values.size());
  const TestBuffer buffer(Memory::kDevice, values.size());
  const TestBuffer seen(Memory::kPinned, values.size());
  source.write(values);
  const std::unique_ptr<Context> context = adopt_current_context();
  device::Owned<CUstream> stream;
  check(context->create(stream));
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  {
    const Holdup holdup(std::chrono::seconds(10));
    check(cudaMemcpy(buffer.data(), source.data(), values.size(), cudaMemcpyDefault), "cudaMemcpy");
    check(cudaMemcpyAsync(seen.data(), buffer.data(), values.size(), cudaMemcpyDefault, stream.get()),
          "cudaMemcpyAsync");
    check(cudaStreamSynchronize(stream.get()), "cudaStreamSynchronize");
  }
  expect(seen.read() != values, "the copy was seen, so ACopyJustBeforeACallIsSeen shows nothing here");
}

// Weft exports memory while the default stream may be waiting for it.
void an_allocation_is_exported_at_once(const Job& /*job*/) {
  const TestBuffer buffer(Memory::kDevice, 1);
  const Holdup holdup(std::chrono::seconds(5));
  CUipcMemHandle handle{};
  check(driver().call(&Driver::ipc_get_mem_handle, &handle,
                      device::allocation_of(driver(), buffer.data()).base));
  expect(cudaStreamQuery(nullptr) == cudaErrorNotReady, "the export waited for the default stream");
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

void a_context_that_cannot_be_watched_is_refused(const Job& /*job*/) {
  const std::unique_ptr<Driver> blind = Driver::open();
  blind->pointer_get_attributes = {RTLD_DEFAULT, "no such function"};
  const Status adopted = Context::adopt(*blind, adopt_current_context()->handle()).status();
  expect(adopted.message().find("pinned memory") != std::string::npos, "adopting gave: ", adopted.message());
}

// The driver may then refuse to say what memory is, and a GPU's must not pass for the host's.
void after_a_kernel_fault_only_gpu_buffers_fail(const Job& job) {
  const TestBuffer buffer(Memory::kDevice, sizeof(int));
  LocalTeam team(2, default_limits());
  team.launch(0, nullptr, nullptr, sizeof(int), Problem().reduction);
  expect(cudaDeviceSynchronize() != cudaSuccess, "the kernel had no fault, so nothing was tested");

  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
  const Data sent(sizeof(int), std::byte{7});
  Data received(sizeof(int));
  expect(fetch(job, sent.data(), received) == MPI_SUCCESS && received == sent, "a host buffer was refused");
  const std::string message = message_of(fetch(job, buffer.data(), received));
  expect(message.find("CUDA_ERROR_ILLEGAL_ADDRESS") != std::string::npos, "a GPU buffer gave: ", message);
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
      {"ACopyIsMissedWithoutSyncMemops", a_copy_is_missed_without_sync_memops},
      {"AnAllocationIsExportedAtOnce", an_allocation_is_exported_at_once},
      {"SyncMemopsCanBeSetOnEveryKindOfMemory", sync_memops_can_be_set_on_every_kind_of_memory},
      {"AContextThatCannotBeWatchedIsRefused", a_context_that_cannot_be_watched_is_refused},
      {"AfterAKernelFaultOnlyGpuBuffersFail", after_a_kernel_fault_only_gpu_buffers_fail},
      {"AResetIsNoticedThroughPinnedMemory", a_reset_is_noticed_through_pinned_memory},
      {"AMappingOutlivesTheExportersContext", a_mapping_outlives_the_exporters_context},
  };
  return kScenarios;
}

}  // namespace weft::test
