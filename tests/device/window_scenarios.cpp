// Windows on GPUs. The suites of tests/api and tests/mpi_shim also run on them.

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <limits>
#include <random>

#include "host/base/bytes.h"
#include "tests/device/job.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

// A window whose errors return, in a passive epoch on all ranks. Its unit is a byte.
class TestWindow {
 public:
  TestWindow(const Job& job, Memory memory, std::size_t size_bytes, std::size_t misalignment = 0)
      : buffer(memory, size_bytes, misalignment), comm_(job.comm) {
    buffer.write(Data(size_bytes));
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    MPI_Win_create(buffer.data(), static_cast<MPI_Aint>(size_bytes), 1, MPI_INFO_NULL, comm_, &handle_);
    MPI_Win_set_errhandler(handle_, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, handle_);
  }
  TestWindow(const TestWindow&) = delete;
  TestWindow& operator=(const TestWindow&) = delete;
  ~TestWindow() {
    // After a failure, the other ranks are elsewhere.
    if (std::uncaught_exceptions() == 0) {
      MPI_Win_unlock_all(handle_);
      MPI_Win_free(&handle_);
    }
  }

  operator MPI_Win() const { return handle_; }
  // The accesses of all ranks have then taken effect.
  void settle() const;

  const TestBuffer buffer;

 private:
  MPI_Comm comm_;
  MPI_Win handle_ = MPI_WIN_NULL;
};

void expect_success(int code) {
  expect(code == MPI_SUCCESS, code == MPI_SUCCESS ? "" : message_of(code));
}

void expect_failure(int code, std::string_view words) {
  expect(code != MPI_SUCCESS, "a call succeeded that should have said: ", words);
  expect(message_of(code).find(words) != std::string::npos, "a call gave: ", message_of(code));
}

void TestWindow::settle() const {
  expect_success(MPI_Win_flush_all(handle_));
  MPI_Barrier(comm_);
}

// ---- Arithmetic

struct Family {
  std::vector<MPI_Datatype> types;
  std::vector<MPI_Op> ops;
  bool has_long_double = false;
};

std::vector<Family> families() {
  return {{{MPI_INT8_T, MPI_UINT8_T, MPI_INT16_T, MPI_UINT16_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
            MPI_UINT64_T},
           {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR}},
          {{MPI_C_BOOL}, {MPI_LAND, MPI_LOR, MPI_LXOR}},
          {{MPI_FLOAT, MPI_DOUBLE}, {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX, MPI_REPLACE, MPI_NO_OP}},
          {{MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX}, {MPI_SUM, MPI_PROD, MPI_REPLACE, MPI_NO_OP}},
          {{MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT, MPI_FLOAT_INT, MPI_DOUBLE_INT}, {MPI_MINLOC, MPI_MAXLOC}},
          {{MPI_LONG_DOUBLE}, {MPI_SUM, MPI_MAX}, true},
          {{MPI_C_LONG_DOUBLE_COMPLEX}, {MPI_PROD, MPI_REPLACE}, true},
          {{MPI_LONG_DOUBLE_INT}, {MPI_MINLOC}, true}};
}

// No byte has its second bit set, so floating numbers are finite. Many are near 1, equal, zero or subnormal.
Data random_numbers(std::mt19937_64& random, std::size_t size_bytes) {
  Data data(size_bytes);
  for (std::size_t word = 0; word < size_bytes; word += sizeof(std::uint64_t)) {
    const std::uint64_t near_one = random() | 0x3f00'0000'3f00'0000;
    const std::array<std::uint64_t, 5> choices{0, random(), random() & 0x007f'ffff, near_one, near_one};
    const std::uint64_t bits = choices[random() % choices.size()] & 0xbfbf'bfbf'bfbf'bfbf;
    std::memcpy(&data[word], &bits, sizeof(bits));
  }
  return data;
}

Data random_long_doubles(std::mt19937_64& random, std::size_t size_bytes) {
  Data data(size_bytes);
  for (std::size_t offset = 0; offset < size_bytes; offset += sizeof(long double)) {
    const long double number = static_cast<long double>(random() % 8) / 3;
    std::memcpy(&data[offset], &number, sizeof(number));
  }
  return data;
}

// The bytes of x86's long double beyond the tenth hold nothing.
Data without_padding(Data data, bool has_long_double) {
  if (has_long_double && std::numeric_limits<long double>::digits == 64) {
    for (std::size_t offset = 0; offset < data.size(); ++offset) {
      data[offset] = offset % sizeof(long double) < 10 ? data[offset] : std::byte{};
    }
  }
  return data;
}

constexpr int kElements = 40;
constexpr std::size_t kRegionBytes = 32 * kElements;

// What a window held before an update, and what it holds afterwards.
struct Outcome {
  Data previous;
  Data after;
};

// One target layout for each `turn`: contiguous, or shuffled with an element named twice.
Outcome run_update(const Job& job, const TestWindow& window, const Data& before, const Data& operand,
                   MPI_Datatype type, MPI_Op op, int turn) {
  std::array<int, kElements> places{};
  for (int index = 0; index < kElements; ++index) {
    places[index] = turn % 2 == 0 ? index : index * 7 % (kElements - 1);
  }
  MPI_Datatype target = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(kElements, 1, places.data(), type, &target);
  MPI_Type_commit(&target);

  const int next = next_of(job);
  const auto size_bytes = static_cast<int>(kRegionBytes);
  Outcome outcome{Data(kRegionBytes), Data(kRegionBytes)};
  MPI_Put(before.data(), size_bytes, MPI_BYTE, next, 0, size_bytes, MPI_BYTE, window);
  expect_success(MPI_Win_flush(next, window));
  expect_success(MPI_Get_accumulate(operand.data(), kElements, type, outcome.previous.data(), kElements, type,
                                    next, 0, 1, target, op, window));
  expect_success(MPI_Win_flush(next, window));
  MPI_Get(outcome.after.data(), size_bytes, MPI_BYTE, next, 0, size_bytes, MPI_BYTE, window);
  expect_success(MPI_Win_flush(next, window));
  MPI_Type_free(&target);
  return outcome;
}

void every_update_gives_the_bits_of_a_host_window(const Job& job) {
  const TestWindow on_host(job, Memory::kPageable, kRegionBytes);
  const TestWindow aligned(job, Memory::kDevice, kRegionBytes);
  const TestWindow misaligned(job, gpu_memories().back(), kRegionBytes, 3);
  std::mt19937_64 random(job.rank);
  int turn = 0;
  for (const Family& family : families()) {
    const auto make_numbers = family.has_long_double ? random_long_doubles : random_numbers;
    for (std::size_t pair = 0; pair < family.types.size() * family.ops.size(); ++pair) {
      MPI_Datatype type = family.types[pair / family.ops.size()];
      MPI_Op op = family.ops[pair % family.ops.size()];
      const Data before = make_numbers(random, kRegionBytes);
      const Data operand = make_numbers(random, kRegionBytes);
      // Two ranks between them give each pair both layouts.
      const int layout = ++turn + job.rank;
      const Outcome expected = run_update(job, on_host, before, operand, type, op, layout);
      for (const TestWindow* window : {&aligned, &misaligned}) {
        const Outcome actual = run_update(job, *window, before, operand, type, op, layout);
        for (const auto part : {&Outcome::previous, &Outcome::after}) {
          expect_same(without_padding(actual.*part, family.has_long_double),
                      without_padding(expected.*part, family.has_long_double),
                      concat("update ", turn, window == &aligned ? ", aligned" : ", misaligned"));
        }
      }
    }
  }
}

void accumulates_and_fetches_on_one_word_lose_nothing(const Job& job) {
  constexpr int kLength = 1024;
  const int rounds = gpusim::read_counters() ? 200 : 10000;
  const TestWindow window(job, Memory::kDevice, kLength * sizeof(int));
  const std::vector<int> ones(kLength, 1);
  std::vector<int> fetched(job.rank == 2 % job.size ? rounds : 0);
  for (int round = 0; round < rounds; ++round) {
    if (job.rank == 1) {
      MPI_Accumulate(ones.data(), kLength, MPI_INT, 0, 0, kLength, MPI_INT, MPI_SUM, window);
    }
    if (!fetched.empty()) {
      MPI_Fetch_and_op(ones.data(), &fetched[round], MPI_INT, 0, 0, MPI_SUM, window);
    }
  }
  window.settle();
  expect(std::adjacent_find(fetched.begin(), fetched.end(), std::greater_equal()) == fetched.end(),
         "a fetched value repeats or goes back");
  std::vector<int> expected(kLength, job.rank == 0 ? rounds : 0);
  expected[0] *= 2;
  expect_same(window.buffer.read(), data_of(expected), "the window");
}

// ---- Costs

// On a loaded machine the first may give up waiting for their mappings.
constexpr int kPasses = 4;

// What all ranks together have asked of their GPUs while rank 0 made an access for the last time.
struct Cost {
  std::uint64_t launches = 0;
  std::uint64_t device_bytes = 0;
  std::uint64_t bytes_to_host = 0;
  std::uint64_t bytes_from_host = 0;
  std::uint64_t slow_calls = 0;

  bool operator==(const Cost&) const = default;
};

template <class Access>
void expect_cost(const Job& job, const TestWindow& window, const char* what, const Cost& expected,
                 Access access) {
  gpusim::Counters before;
  for (int pass = 0; pass < kPasses; ++pass) {
    before = gpusim::read_counters().value();
    MPI_Barrier(job.comm);
    if (job.rank == 0) {
      expect_success(access());
    }
    window.settle();
  }
  const gpusim::Counters after = gpusim::read_counters().value();
  const auto grown = [&](std::uint64_t gpusim::Counters::*counter) {
    return after.*counter - before.*counter;
  };
  using gpusim::Counters;
  Cost cost{grown(&Counters::launches), grown(&Counters::bytes_device_to_device),
            grown(&Counters::bytes_device_to_host) + after.kernel_writes.host - before.kernel_writes.host,
            grown(&Counters::bytes_host_to_device),
            grown(&Counters::allocations) + grown(&Counters::ipc_mappings) +
                grown(&Counters::stream_synchronizations) + grown(&Counters::device_synchronizations)};
  MPI_Allreduce(MPI_IN_PLACE, &cost, sizeof(cost) / sizeof(std::uint64_t), MPI_UINT64_T, MPI_SUM, job.comm);
  expect(cost == expected, what, " took ", cost.launches, " launches, ", cost.device_bytes,
         " bytes on devices, ", cost.bytes_to_host, " to the host, ", cost.bytes_from_host, " from it, and ",
         cost.slow_calls, " allocations, mappings or synchronisations");
}

void a_warm_access_is_one_copy_and_an_update_stays_on_the_gpu(const Job& job) {
  constexpr int kCount = 20'000;
  constexpr std::size_t kBytes = kCount * sizeof(int);
  const TestWindow window(job, Memory::kDevice, kBytes);
  const TestBuffer local(Memory::kDevice, kBytes);
  const std::vector<int> ones(kCount, 1);
  local.write(data_of(ones));
  expect_cost(job, window, "a put", {.device_bytes = kBytes},
              [&] { return MPI_Put(local.data(), kCount, MPI_INT, 1, 0, kCount, MPI_INT, window); });
  expect_cost(job, window, "an accumulate", {.launches = 1, .device_bytes = kBytes}, [&] {
    return MPI_Accumulate(local.data(), kCount, MPI_INT, 1, 0, kCount, MPI_INT, MPI_SUM, window);
  });
  expect_cost(job, window, "a small accumulate from the host", {.launches = 1},
              [&] { return MPI_Accumulate(ones.data(), 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window); });
  expect_cost(job, window, "a get", {.device_bytes = kBytes},
              [&] { return MPI_Get(local.data(), kCount, MPI_INT, 1, 0, kCount, MPI_INT, window); });
  if (job.rank == 0) {
    std::vector<int> expected(kCount, 1 + kPasses);
    expected[0] += kPasses;
    expect_same(local.read(), data_of(expected), "what was put, updated and fetched");
  }
}

// ---- Failures

void only_gpu_memory_that_exists_is_reached(const Job& job) {
  constexpr MPI_Aint kBytes = 64;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, job.comm, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  void* on_gpu = nullptr;
  check(cudaMalloc(&on_gpu, kBytes), "cudaMalloc");
  expect_failure(MPI_Win_attach(window, on_gpu, MPI_Aint{1} << 44), "longer than its allocation");
  std::array<char, kBytes> on_host{};
  expect_success(MPI_Win_attach(window, on_gpu, kBytes));
  expect_success(MPI_Win_attach(window, on_host.data(), kBytes));

  std::array<MPI_Aint, 2> mine{reinterpret_cast<MPI_Aint>(on_gpu),
                               reinterpret_cast<MPI_Aint>(on_host.data())};
  std::vector<std::array<MPI_Aint, 2>> starts(job.size);
  MPI_Allgather(mine.data(), 2, MPI_AINT, starts.data(), 2, MPI_AINT, job.comm);
  const int next = next_of(job);
  MPI_Datatype both = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, 1, starts[next].data(), MPI_CHAR, &both);
  MPI_Type_commit(&both);
  MPI_Win_lock_all(0, window);
  MPI_Put("ab", 2, MPI_CHAR, next, 0, 1, both, window);
  expect_failure(MPI_Win_flush(next, window), "not all on the host or all on one GPU");
  MPI_Type_free(&both);

  MPI_Barrier(job.comm);
  check(cudaFree(on_gpu), "cudaFree");
  MPI_Barrier(job.comm);
  char letter = 'a';
  MPI_Put(&letter, 1, MPI_CHAR, next, starts[next][0], 1, MPI_CHAR, window);
  expect_failure(MPI_Win_flush(next, window), "was freed while in use");
  MPI_Get(&letter, 1, MPI_CHAR, next, starts[next][0], 1, MPI_CHAR, window);
  expect_failure(MPI_Win_flush(next, window), "was freed while in use");
  MPI_Put(&letter, 1, MPI_CHAR, next, starts[next][1], 1, MPI_CHAR, window);
  expect_success(MPI_Win_unlock_all(window));
  MPI_Win_free(&window);
  expect(on_host[0] == 'a', "a put to the host was lost after the failures");
}

void a_shared_query_gives_no_gpu_memory(const Job& job) {
  const TestWindow window(job, Memory::kDevice, 64);
  MPI_Aint size_bytes = -1;
  int unit = 0;
  void* base = &unit;
  expect_success(MPI_Win_shared_query(window, job.rank, &size_bytes, &unit, &base));
  expect(size_bytes == 0 && base == nullptr, "the CPU was offered ", size_bytes, " bytes");
}

// Rank 1 of 3 dies once both others are at work on its window, each of which has one end of it to itself.
void accesses_to_a_rank_that_dies_fail(const Job& job) {
  constexpr int kCount = 20'000;
  const TestWindow window(job, Memory::kDevice, (kCount + 2) * sizeof(int));
  const TestBuffer local(Memory::kDevice, 2 * kCount * sizeof(int));
  local.write(data_of(std::vector<int>(2 * kCount, 1)));
  for (int first = 0, last = 0; job.rank == 1; MPI_Win_flush(1, window)) {
    if (first != 0 && last != 0) {
      std::_Exit(1);
    }
    MPI_Fetch_and_op(nullptr, &first, MPI_INT, 1, 0, MPI_NO_OP, window);
    MPI_Fetch_and_op(nullptr, &last, MPI_INT, 1, (kCount + 1) * sizeof(int), MPI_NO_OP, window);
  }
  const MPI_Aint start = job.rank * MPI_Aint{sizeof(int)};
  int code = MPI_SUCCESS;
  while (code == MPI_SUCCESS) {
    MPI_Accumulate(local.data(), kCount, MPI_INT, 1, start, kCount, MPI_INT, MPI_SUM, window);
    MPI_Get(local.data() + kCount * sizeof(int), kCount, MPI_INT, 1, 0, kCount, MPI_INT, window);
    code = MPI_Win_flush(1, window);
  }
  std::printf("rank %d survived: %s\n", job.rank, message_of(code).c_str());
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace

std::span<const Scenario> window_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"EveryUpdateGivesTheBitsOfAHostWindow", every_update_gives_the_bits_of_a_host_window},
      {"AccumulatesAndFetchesOnOneWordLoseNothing", accumulates_and_fetches_on_one_word_lose_nothing},
      {"AWarmAccessIsOneCopyAndAnUpdateStaysOnTheGpu",
       a_warm_access_is_one_copy_and_an_update_stays_on_the_gpu},
      {"OnlyGpuMemoryThatExistsIsReached", only_gpu_memory_that_exists_is_reached},
      {"ASharedQueryGivesNoGpuMemory", a_shared_query_gives_no_gpu_memory},
      {"AccessesToARankThatDiesFail", accesses_to_a_rank_that_dies_fail},
  };
  return kScenarios;
}

}  // namespace weft::test
