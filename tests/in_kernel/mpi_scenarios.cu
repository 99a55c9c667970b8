// Kernels on windows that MPI has made.

#include <mpi-ext.h>

#include <cmath>
#include <cstring>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

using Handle = device::Window<u64>;

static_assert(MPIX_KERNEL_HANDLE_VERSION == device::abi::kVersion);
static_assert(MPIX_KERNEL_HANDLE_SIZE == sizeof(Handle));

constexpr int kSignals = 2;
constexpr int kAdds = 8;

// MPI starts once in a process, and the scenario that finalizes comes last.
void start_mpi() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    MPI_Init(nullptr, nullptr);
  }
}

std::string text_of(int code) {
  char text[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(code, text, &length);
  return text;
}

void succeed(int code) {
  expect(code == MPI_SUCCESS, text_of(code));
}

void expect_code(int code, int expected, std::initializer_list<std::string> parts) {
  const std::string text = text_of(code);
  expect(code == expected, "'", text, "' is not of the class ", expected);
  for (const std::string& part : parts) {
    expect(text.find(part) != std::string::npos, "'", text, "' lacks '", part, "'");
  }
}

// Its displacements count bytes, and the kernels' offsets elements.
MPI_Win window_on(const Array<u64>& region) {
  start_mpi();
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(region.data(), region.span().size_bytes(), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  return win;
}

Handle handle_of(MPI_Win win, double time_limit = 0) {
  Handle handle;
  succeed(MPIX_Win_get_kernel_handle(win, kSignals, time_limit, MPIX_KERNEL_HANDLE_VERSION, sizeof handle,
                                     &handle));
  return handle;
}

void wait_for(const Launcher& launcher) {
  launcher.synchronize();
  launcher.check_verdict();
}

// It leaves the completion to the host.
__global__ void put_one(Verdict /*verdict*/, Handle window, Rank target, std::size_t offset, u64 value) {
  window.put_value(target, offset, value);
}

void mpis_calls_complete_a_kernels_puts(const Job& job) {
  const Array<u64> region(4);
  const Launcher launcher;
  MPI_Win win = window_on(region);
  const Handle handle = handle_of(win);
  const Handle again = handle_of(win);
  std::vector<u64> expected(4);
  const auto put = [&](std::size_t offset) {
    launcher.launch(put_one, {}, offset % 2 == 0 ? handle : again, job.next(), offset,
                    100 * offset + job.rank + 1);
    wait_for(launcher);
    expected[offset] = 100 * offset + job.previous().value + 1;
  };
  const auto expect_arrival = [&](const char* call) {
    MPI_Barrier(MPI_COMM_WORLD);
    expect_equal(region.read(), expected, concat("the region after ", call));
    MPI_Barrier(MPI_COMM_WORLD);
  };

  put(0);
  succeed(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
  expect_arrival("MPI_Win_fence");
  succeed(MPI_Win_lock_all(0, win));
  put(1);
  succeed(MPI_Win_flush(job.next().value, win));
  expect_arrival("MPI_Win_flush");
  put(2);
  succeed(MPI_Win_unlock_all(win));
  expect_arrival("MPI_Win_unlock_all");
  put(3);
  succeed(MPI_Win_free(&win));
  expect_arrival("MPI_Win_free");
}

// Adds to rank 0's counter before and after its host has the word, and passes on what that host has put.
__global__ void add_and_forward(Verdict verdict, Handle window, Rank next) {
  verdict.expect(window.add(Rank{0}, 0, 1));
  if (threadIdx.x == 0) {
    verdict.expect(window.team().signal(0).wait_until(device::Compare::kEqual, 7));
    verdict.expect(window.team().signal(1).wait_until(device::Compare::kEqual, 5));
    verdict.expect(window.put_value(next, 2, window.local()[1]));
  }
  __syncthreads();
  verdict.expect(window.add(Rank{0}, 0, 1));
}

void mix_with_kernels(const Job& job, Memory memory) {
  constexpr unsigned kThreads = 32;
  const Array<u64> region(3, memory);
  const Launcher launcher;
  MPI_Win win = window_on(region);
  const Handle handle = handle_of(win);
  const int next = job.next().value;

  succeed(MPI_Win_lock_all(0, win));
  launcher.launch(add_and_forward, {1, kThreads}, handle, job.next());
  const u64 thousand = 1000;
  const u64 word = 50 + job.rank;
  for (int add = 0; add < kAdds; ++add) {
    succeed(MPI_Accumulate(&thousand, 1, MPI_UINT64_T, 0, 0, 1, MPI_UINT64_T, MPI_SUM, win));
  }
  succeed(MPI_Put(&word, 1, MPI_UINT64_T, next, sizeof(u64), 1, MPI_UINT64_T, win));
  succeed(MPI_Win_flush(next, win));
  for (const int value : {9, 7}) {
    succeed(MPIX_Win_notify_kernels(next, 0, MPI_REPLACE, value, win));
  }
  for (const int value : {8, -3}) {
    succeed(MPIX_Win_notify_kernels(next, 1, MPI_SUM, value, win));
  }
  succeed(MPIX_Win_notify_kernels(MPI_PROC_NULL, 1, MPI_SUM, 1, win));
  wait_for(launcher);
  succeed(MPI_Win_unlock_all(win));
  succeed(MPIX_Win_check_kernels(win));
  succeed(MPI_Win_free(&win));

  const u64 total = job.rank == 0 ? job.size * (kAdds * thousand + 2 * kThreads) : 0;
  const u64 two_back = (job.rank + 2 * job.size - 2) % job.size;
  expect_equal(region.read(), {total, u64{50} + job.previous().value, 50 + two_back}, "the region");
}

void mpis_accesses_mix_with_a_running_kernels(const Job& job) {
  mix_with_kernels(job, Memory::kDevice);
  mix_with_kernels(job, Memory::kPageable);
}

// The last rank takes no handle, and its memory is MPI's own.
void a_rank_without_kernels_is_a_target(const Job& job) {
  start_mpi();
  const int last = job.size - 1;
  u64* memory = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(job.rank == last ? last * sizeof(u64) : 0, sizeof(u64), MPI_INFO_NULL, MPI_COMM_WORLD,
                   &memory, &win);
  if (job.rank == last) {
    MPIX_Win_get_kernel_handle(win, kSignals, 0, MPIX_KERNEL_HANDLE_VERSION, 0, nullptr);
  } else {
    const Launcher launcher;
    launcher.launch(put_one, {}, handle_of(win), Rank{last}, job.rank, 10 + job.rank);
    wait_for(launcher);
  }
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  for (int rank = 0; rank < last && job.rank == last; ++rank) {
    expect(memory[rank] == u64{10} + rank, "rank ", rank, " put ", memory[rank]);
  }
  MPI_Win_free(&win);
}

struct Arguments {
  int signal_count = kSignals;
  double time_limit = 0;
  int version = MPIX_KERNEL_HANDLE_VERSION;
  int handle_size = MPIX_KERNEL_HANDLE_SIZE;
  bool has_handle = true;

  int call(MPI_Win win) const {
    Handle handle;
    return MPIX_Win_get_kernel_handle(win, signal_count, time_limit, version, handle_size,
                                      has_handle ? &handle : nullptr);
  }
};

void one_ranks_bad_argument_fails_all(const Job& job, MPI_Win win) {
  const auto refuse = [&](const Arguments& bad, int own_class, const char* cause) {
    const bool is_culprit = job.rank == 1;
    expect_code((is_culprit ? bad : Arguments{}).call(win), is_culprit ? own_class : MPI_ERR_ARG,
                {"MPIX_Win_get_kernel_handle", cause});
  };
  refuse({.signal_count = -1}, MPI_ERR_COUNT, "signal_count is -1");
  refuse({.time_limit = -2}, MPI_ERR_ARG, "time_limit is -2");
  refuse({.time_limit = NAN}, MPI_ERR_ARG, "time_limit is nan");
  refuse({.version = 99}, MPI_ERR_ARG, "version is 99, but this library's handles have version");
  refuse({.handle_size = 24}, MPI_ERR_ARG, "handle_size is 24, but a weft::device::Window has 40 bytes");
  refuse({.has_handle = false}, MPI_ERR_ARG, "handle is a null pointer");
  expect_code(Arguments{.signal_count = job.rank}.call(win), MPI_ERR_NOT_SAME, {"signal"});
}

void bad_arguments_of_mpis_calls_are_errors(const Job& job) {
  const Array<u64> region(1);
  MPI_Win win = window_on(region);
  one_ranks_bad_argument_fails_all(job, win);
  expect_code(MPIX_Win_check_kernels(win), MPI_ERR_WIN, {"MPIX_Win_get_kernel_handle"});
  expect_code(MPIX_Win_notify_kernels(0, 0, MPI_SUM, 1, win), MPI_ERR_WIN, {"MPIX_Win_get_kernel_handle"});

  succeed(Arguments{}.call(win));
  expect_code(Arguments{.signal_count = 3}.call(win), MPI_ERR_ARG, {"signal_count is 3, but it was 2"});
  expect_code(Arguments{.time_limit = INFINITY}.call(win), MPI_ERR_ARG, {"time_limit", "it was 0"});
  expect_code(MPIX_Win_notify_kernels(job.size, 0, MPI_SUM, 1, win), MPI_ERR_RANK, {"rank is"});
  expect_code(MPIX_Win_notify_kernels(0, kSignals, MPI_SUM, 1, win), MPI_ERR_ARG, {"signal_index is 2"});
  expect_code(MPIX_Win_notify_kernels(0, -1, MPI_SUM, 1, win), MPI_ERR_ARG, {"signal_index is -1"});
  expect_code(MPIX_Win_notify_kernels(0, 0, MPI_MAX, 1, win), MPI_ERR_OP, {"MPI_REPLACE"});
  succeed(MPI_Win_free(&win));

  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  expect_code(Arguments{}.call(win), MPI_ERR_RMA_FLAVOR, {"MPI_Win_create_dynamic"});
  succeed(MPI_Win_free(&win));
}

__global__ void wait_in_vain(Verdict verdict, Handle window) {
  verdict.expect(!window.team().signal(1).wait_at_least(5));
}

void a_kernels_failure_is_an_mpi_error(const Job& job) {
  const Array<u64> region(2);
  const Launcher launcher;
  MPI_Win win = window_on(region);
  Handle handle = handle_of(win);
  succeed(MPI_Win_lock_all(0, win));
  MPI_Barrier(MPI_COMM_WORLD);
  if (job.rank == 0) {
    launcher.launch(put_one, {}, handle, Rank{1}, 2, 1);
  }
  launcher.launch(wait_in_vain, {}, handle);
  wait_for(launcher);
  expect_code(MPIX_Win_check_kernels(win), MPI_ERR_RMA_RANGE, {"MPIX_Win_check_kernels", "rank 1", "16"});
  expect_code(MPI_Win_unlock_all(win), MPI_ERR_RMA_RANGE, {"MPI_Win_unlock_all"});
  succeed(MPI_Win_free(&win));
  expect_equal(region.read(), {0, 0}, "the region");

  // Nobody checks this one.
  win = window_on(region);
  handle = handle_of(win, 1e-3);
  launcher.launch(wait_in_vain, {}, handle);
  wait_for(launcher);
  expect_code(MPI_Win_free(&win), MPI_ERR_OTHER, {"MPI_Win_free", "signal 1", "at least 5"});
  expect(win == MPI_WIN_NULL, "the window stays");
}

// The native runtime outlives MPI here.
void finalizing_mpi_completes_a_kernels_puts(const Job& job) {
  const Array<u64> regions[] = {Array<u64>(1), Array<u64>(1)};
  const Launcher launcher;
  for (const Array<u64>& region : regions) {
    launcher.launch(put_one, {}, handle_of(window_on(region)), job.next(), 0, job.rank + 1);
    wait_for(launcher);
  }
  MPI_Finalize();
  for (const Array<u64>& region : regions) {
    expect_equal(region.read(), {u64{1} + job.previous().value}, "the region");
  }
}

const Scenarios kScenarios{
    {"MpisCallsCompleteAKernelsPuts", mpis_calls_complete_a_kernels_puts},
    {"MpisAccessesMixWithARunningKernels", mpis_accesses_mix_with_a_running_kernels},
    {"AnMpiRankWithoutKernelsIsATarget", a_rank_without_kernels_is_a_target},
    {"BadArgumentsOfMpisCallsAreErrors", bad_arguments_of_mpis_calls_are_errors},
    {"AKernelsFailureIsAnMpiError", a_kernels_failure_is_an_mpi_error},
    {"FinalizingMpiCompletesAKernelsPuts", finalizing_mpi_completes_a_kernels_puts},
};

}  // namespace
}  // namespace weft::test::in_kernel
