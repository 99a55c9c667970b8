// Kernels that nvcc compiled, against the CPU.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <sstream>

#include "tests/gpusim/conformance/claims.h"
#include "tests/gpusim/conformance/library_kernels.h"
#include "tests/gpusim/conformance/operations.h"
#include "tests/gpusim/conformance/support.h"
#include "tests/gpusim/tests/kernels.h"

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

void compare_with_the_cpu(const Operation& operation) {
  constexpr int kCount = 20'001;
  std::mt19937_64 random(kSeed);
  std::vector<Operands> operands(kCount);
  for (Operands& entry : operands) {
    entry = {interesting_bits(random), interesting_bits(random), interesting_bits(random)};
  }
  const DeviceArray<Operands> inputs(operands);
  const DeviceArray<std::uint64_t> outputs(kCount);
  operation.launch(inputs.data(), outputs.data(), kCount);
  check(cudaGetLastError());

  const std::vector<std::uint64_t> results = outputs.read();
  for (int index = 0; index < kCount; ++index) {
    const Operands& in = operands[index];
    if (results[index] != operation.reference(in)) {
      std::ostringstream complaint;
      complaint << "seed " << kSeed << ", operands " << std::hex << in.first << ' ' << in.second << ' '
                << in.third;
      expect(false, complaint.str());
    }
  }
}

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

void lanes_exchange_values_even_after_they_diverge() {
  const std::vector<int> values = small_numbers(64);
  const DeviceArray<int> inputs(values);
  const DeviceArray<WarpResults> outputs(64);
  check(launch(use_warp, {1, 64}, inputs.data(), outputs.data()));
  const std::vector<WarpResults> results = outputs.read();
  for (int thread = 0; thread < 64; ++thread) {
    expect(results[thread] == expected_in_warp(&values[thread / 32 * 32], thread % 32),
           "thread " + std::to_string(thread));
  }
}

void barriers_order_shared_memory_and_count_votes() {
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
    expect(results[block].sum == std::accumulate(first, first + kThreads, 0));
    expect(results[block].count_of_odd ==
           std::count_if(first, first + kThreads, [](int value) { return value % 2; }));
    expect((results[block].any_is_zero != 0) == (block == 1));
    expect((results[block].all_are_positive != 0) == (block != 1));
  }
}

void atomics_and_a_spin_lock_lose_no_update() {
  constexpr int kCount = 7 * 99;
  const std::vector<int> values = small_numbers(kCount);
  const DeviceArray<int> inputs(values);
  const DeviceArray<Totals> outputs(1);
  check(launch(use_atomics, {7, 99}, inputs.data(), outputs.data()));
  const Totals totals = outputs.read()[0];
  expect(static_cast<std::int64_t>(totals.sum) == std::accumulate(values.begin(), values.end(), 0));
  expect(totals.float_sum == static_cast<float>(totals.sum));
  expect(totals.least == -*std::max_element(values.begin(), values.end()));
  expect(totals.wrapped == kCount % 10);
  expect(totals.bits == std::accumulate(values.begin(), values.end(), 0, std::bit_xor<>()));
  expect(totals.locked_count == kCount);
}

void every_thread_of_a_three_dimensional_grid_runs() {
  std::vector<int> expected(2 * 3 * 4 * 5 * 3 * 7);
  const DeviceArray<int> numbers(expected.size());
  check(launch(number_threads, {{2, 3, 4}, {5, 3, 7}}, numbers.data()));
  std::iota(expected.begin(), expected.end(), 0);
  expect(numbers.read() == expected);
}

void struct_parameters_can_be_indexed_and_passed_on() {
  const DeviceArray<int> cells({1, 2, 3, 4, 5, 6});
  Table table{.tag = 100, .weights = {1, -2, 3, -4, 5}};
  for (int row = 0; row < 5; ++row) {
    table.rows[row] = cells.data() + row;
  }
  const DeviceArray<int> sums(2);
  check(launch(weigh_rows, {1, 2}, table, 5, sums.data()));
  expect(sums.read() == std::vector{100 + 1 - 4 + 9 - 16 + 25, 100 + 2 - 6 + 12 - 20 + 30});
}

void threads_may_wait_for_later_lanes_warps_and_blocks() {
  std::vector<int> expected(4 * 70);
  const DeviceArray<unsigned> turn(1);
  const DeviceArray<int> order(expected.size());
  check(launch(count_down, {.grid = 4, .block = 70, .is_cooperative = true}, turn.data(), order.data()));
  std::iota(expected.rbegin(), expected.rend(), 0);
  expect(order.read() == expected);
}

void device_variables_start_with_their_initial_values() {
  expect(download(fill_device_variable(10), 4) == std::vector{20, 30, 50, -70});
}

void impossible_shapes_are_refused() {
  const DeviceArray<int> numbers(1);
  expect(launch(number_threads, {0, 1}, numbers.data()) != cudaSuccess);
  expect(launch(number_threads, {1, {64, 32}}, numbers.data()) != cudaSuccess);
  expect(launch(number_threads, {.shared_bytes = 1 << 20}, numbers.data()) != cudaSuccess);
  expect(cudaGetLastError() != cudaSuccess);
  check(cudaGetLastError());
}

int resident_blocks(const void* kernel, int threads, std::size_t shared_bytes) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes));
  return blocks;
}

void occupancy_follows_threads_and_shared_memory() {
  constexpr int kThreads = 512;
  constexpr int kSharedBytes = 40 << 10;
  const auto* kernel = reinterpret_cast<const void*>(number_threads);
  expect(resident_blocks(kernel, kThreads, 0) ==
         device_attribute(cudaDevAttrMaxThreadsPerMultiProcessor) / kThreads);
  const int blocks = resident_blocks(kernel, 32, kSharedBytes);
  expect(blocks > 0 &&
         blocks * kSharedBytes <= device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor));
}

void a_grid_that_fits_can_synchronize() {
  constexpr int kThreads = 96;
  constexpr int kRounds = 5;
  std::vector<int> values = small_numbers(4 * kThreads);
  const DeviceArray<int> ring(values);
  check(launch(rotate_across_grid, {.grid = 4, .block = kThreads, .is_cooperative = true}, ring.data(),
               kRounds));
  std::rotate(values.begin(), values.begin() + kRounds * (kThreads + 1) % (4 * kThreads), values.end());
  expect(ring.read() == values);

  const unsigned most = device_attribute(cudaDevAttrMultiProcessorCount) *
                        resident_blocks(reinterpret_cast<const void*>(rotate_across_grid), kThreads, 0);
  launch(rotate_across_grid, {.grid = most + 1, .block = kThreads, .is_cooperative = true}, nullptr, 0);
  expect(cudaGetLastError() == cudaErrorCooperativeLaunchTooLarge);
}

void the_toolkits_groups_and_atomics_agree_with_the_cpu() {
  const std::vector<int> values = small_numbers(3 * kGroupThreads);
  const DeviceArray<int> inputs(values);
  const DeviceArray<GroupTotals> outputs(1);
  check(launch(use_groups, {3, kGroupThreads}, inputs.data(), outputs.data()));
  const GroupTotals totals = outputs.read()[0];
  expect(totals.sum == std::accumulate(values.begin(), values.end(), 0));
  expect(totals.count_of_odd ==
         std::count_if(values.begin(), values.end(), [](int value) { return value % 2; }));
  expect(totals.largest == *std::max_element(values.begin(), values.end()));
  // 3 and 6 as halves, and 3 as a bfloat16.
  expect(totals.half_pair == 0x46004200 && totals.half == 0x4200 && totals.bfloat == 0x4040);
}

}  // namespace

std::vector<Claim> kernel_claims() {
  std::vector<Claim> claims = {
      {"LanesExchangeValuesEvenAfterTheyDiverge", lanes_exchange_values_even_after_they_diverge},
      {"BarriersOrderSharedMemoryAndCountVotes", barriers_order_shared_memory_and_count_votes},
      {"AtomicsAndASpinLockLoseNoUpdate", atomics_and_a_spin_lock_lose_no_update},
      {"EveryThreadOfAThreeDimensionalGridRuns", every_thread_of_a_three_dimensional_grid_runs},
      {"StructParametersCanBeIndexedAndPassedOn", struct_parameters_can_be_indexed_and_passed_on},
      {"ThreadsMayWaitForLaterLanesWarpsAndBlocks", threads_may_wait_for_later_lanes_warps_and_blocks},
      {"DeviceVariablesStartWithTheirInitialValues", device_variables_start_with_their_initial_values},
      {"ImpossibleShapesAreRefused", impossible_shapes_are_refused},
      {"OccupancyFollowsThreadsAndSharedMemory", occupancy_follows_threads_and_shared_memory},
      {"AGridThatFitsCanSynchronize", a_grid_that_fits_can_synchronize},
      {"TheToolkitsGroupsAndAtomicsAgreeWithTheCpu", the_toolkits_groups_and_atomics_agree_with_the_cpu},
  };
  for (const auto& operations : {integer_operations(), floating_operations()}) {
    for (const Operation& operation : operations) {
      claims.push_back(
          {std::string("SameBitsAsTheCpu.") + operation.name, [=] { compare_with_the_cpu(operation); }});
    }
  }
  return claims;
}

}  // namespace weft::gpusim::test
