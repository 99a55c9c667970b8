// Kernels that nvcc compiled, against the CPU.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/gpusim/tests/kernels.h"
#include "tests/gpusim/tests/operations.h"
#include "tests/gpusim/tests/support.h"

namespace weft::gpusim::test {
namespace {

constexpr unsigned kSeed = 20;

// Random bits, numbers of everyday size, and the edges of every integer and floating type.
std::uint64_t interesting_bits(std::mt19937_64& random) {
  const std::uint64_t bit = std::uint64_t{1} << random() % 64;
  const double number =
      std::ldexp(static_cast<int>(random() % 8192) - 4096, static_cast<int>(random() % 48) - 40);
  const std::uint64_t choices[] = {random(),
                                   random() % 4,
                                   bit,
                                   bit - 1,
                                   0 - bit,
                                   random() & (0 - bit),
                                   std::bit_cast<std::uint64_t>(number),
                                   std::bit_cast<std::uint32_t>(static_cast<float>(number)),
                                   0x7f800000,
                                   0x7ff0000000007c00};
  return choices[random() % std::size(choices)];
}

std::vector<int> small_numbers(std::size_t count) {
  std::mt19937 random(kSeed);
  std::vector<int> numbers(count);
  std::generate(numbers.begin(), numbers.end(), [&] { return static_cast<int>(random() % 1000) + 1; });
  return numbers;
}

class Instructions : public testing::TestWithParam<Operation> {};

TEST_P(Instructions, GiveTheSameBitsAsTheCpu) {
  constexpr int kCount = 20'001;
  std::mt19937_64 random(kSeed);
  std::vector<Operands> operands(kCount);
  for (Operands& entry : operands) {
    entry = {interesting_bits(random), interesting_bits(random), interesting_bits(random)};
  }
  const DeviceArray<Operands> inputs(operands);
  const DeviceArray<std::uint64_t> outputs(kCount);
  GetParam().launch(inputs.data(), outputs.data(), kCount);
  check(cudaGetLastError());

  const std::vector<std::uint64_t> results = outputs.read();
  for (int index = 0; index < kCount; ++index) {
    const Operands& in = operands[index];
    ASSERT_EQ(results[index], GetParam().reference(in))
        << "seed " << kSeed << ", operands " << std::hex << in.first << ' ' << in.second << ' ' << in.third;
  }
}

std::string name_of(const testing::TestParamInfo<Operation>& info) {
  return info.param.name;
}

INSTANTIATE_TEST_SUITE_P(KernelInteger, Instructions, testing::ValuesIn(integer_operations()), name_of);
INSTANTIATE_TEST_SUITE_P(KernelFloating, Instructions, testing::ValuesIn(floating_operations()), name_of);

WarpResults expected_in_warp(const int* values, int lane) {
  WarpResults expected{.from_lane_5 = values[5],
                       .from_below = values[lane % 8 >= 3 ? lane - 3 : lane],
                       .from_above = values[lane % 8 < 5 ? lane + 3 : lane]};
  for (int other = 0; other < 32; ++other) {
    expected.butterfly_sum += values[other];
    expected.odd_values |= (values[other] % 2U) << other;
    expected.same_remainder |= (values[other] % 3 == values[lane] % 3 ? 1U : 0U) << other;
    expected.largest = std::max(expected.largest, values[other]);
    expected.even_lane_sum += lane % 2 == 0 && other % 2 == 0 ? values[other] : 0;
  }
  return expected;
}

TEST(Kernel, LanesExchangeValuesEvenAfterTheyDiverge) {
  const std::vector<int> values = small_numbers(64);
  const DeviceArray<int> inputs(values);
  const DeviceArray<WarpResults> outputs(64);
  check(launch(use_warp, {1, 64}, inputs.data(), outputs.data()));
  const std::vector<WarpResults> results = outputs.read();
  for (int thread = 0; thread < 64; ++thread) {
    EXPECT_EQ(results[thread], expected_in_warp(&values[thread / 32 * 32], thread % 32))
        << "thread " << thread;
  }
}

TEST(Kernel, BarriersOrderSharedMemoryAndCountVotes) {
  constexpr int kBlocks = 3;
  constexpr int kThreads = 200;
  std::vector<int> values = small_numbers(kBlocks * kThreads);
  values[kThreads + 197] = 0;
  const DeviceArray<int> inputs(values);
  const DeviceArray<BlockResults> outputs(kBlocks);
  check(launch(use_block, {.grid = kBlocks, .block = kThreads, .shared_bytes = kThreads * sizeof(int)},
               inputs.data(), outputs.data()));
  const std::vector<BlockResults> results = outputs.read();
  for (int block = 0; block < kBlocks; ++block) {
    const int* first = &values[block * kThreads];
    EXPECT_EQ(results[block].sum, std::accumulate(first, first + kThreads, 0));
    EXPECT_EQ(results[block].count_of_odd,
              std::count_if(first, first + kThreads, [](int value) { return value % 2; }));
    EXPECT_EQ(results[block].any_is_zero, block == 1);
    EXPECT_EQ(results[block].all_are_positive, block != 1);
  }
}

TEST(Kernel, AtomicsAndASpinLockLoseNoUpdate) {
  constexpr int kCount = 7 * 99;
  const std::vector<int> values = small_numbers(kCount);
  const DeviceArray<int> inputs(values);
  const DeviceArray<Totals> outputs(1);
  check(launch(use_atomics, {7, 99}, inputs.data(), outputs.data()));
  const Totals totals = outputs.read()[0];
  EXPECT_EQ(static_cast<std::int64_t>(totals.sum), std::accumulate(values.begin(), values.end(), 0));
  EXPECT_EQ(totals.float_sum, static_cast<float>(totals.sum));
  EXPECT_EQ(totals.least, -*std::max_element(values.begin(), values.end()));
  EXPECT_EQ(totals.wrapped, kCount % 10);
  EXPECT_EQ(totals.bits, std::accumulate(values.begin(), values.end(), 0, std::bit_xor<>()));
  EXPECT_EQ(totals.locked_count, kCount);
}

TEST(Kernel, EveryThreadOfAThreeDimensionalGridRuns) {
  std::vector<int> expected(2 * 3 * 4 * 5 * 3 * 7);
  const DeviceArray<int> numbers(expected.size());
  check(launch(number_threads, {{2, 3, 4}, {5, 3, 7}}, numbers.data()));
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(numbers.read(), expected);
}

TEST(Kernel, StructParametersCanBeIndexedAndPassedOn) {
  const DeviceArray<int> cells({1, 2, 3, 4, 5, 6});
  Table table{.tag = 100, .weights = {1, -2, 3, -4, 5}};
  for (int row = 0; row < 5; ++row) {
    table.rows[row] = cells.data() + row;
  }
  const DeviceArray<int> sums(2);
  check(launch(weigh_rows, {1, 2}, table, 5, sums.data()));
  EXPECT_EQ(sums.read(), (std::vector{100 + 1 - 4 + 9 - 16 + 25, 100 + 2 - 6 + 12 - 20 + 30}));
}

TEST(Kernel, ThreadsMayWaitForLaterLanesWarpsAndBlocks) {
  std::vector<int> expected(4 * 70);
  const DeviceArray<unsigned> turn(1);
  const DeviceArray<int> order(expected.size());
  check(launch(count_down, {4, 70}, turn.data(), order.data()));
  std::iota(expected.rbegin(), expected.rend(), 0);
  EXPECT_EQ(order.read(), expected);
}

TEST(Kernel, DeviceVariablesStartWithTheirInitialValues) {
  EXPECT_EQ(download(fill_device_variable(10), 4), (std::vector{20, 30, 50, -70}));
}

TEST(Kernel, ImpossibleShapesAreRefused) {
  const DeviceArray<int> numbers(1);
  EXPECT_EQ(launch(number_threads, {0, 1}, numbers.data()), cudaErrorInvalidValue);
  EXPECT_EQ(launch(number_threads, {1, {64, 32}}, numbers.data()), cudaErrorInvalidValue);
  EXPECT_EQ(launch(number_threads, {.shared_bytes = 1 << 20}, numbers.data()), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidValue);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST(Kernel, OccupancyFollowsThreadsAndSharedMemory) {
  const auto* kernel = reinterpret_cast<const void*>(number_threads);
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 512, 0));
  EXPECT_EQ(blocks, 4);
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, 40 << 10));
  EXPECT_EQ(blocks, 5);
}

}  // namespace
}  // namespace weft::gpusim::test
