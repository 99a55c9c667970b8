// The table of bench/kernel_puts, which only a real GPU fills.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bench/in_kernel/report.h"

namespace weft::bench {
namespace {

using ::testing::HasSubstr;
using Library = Identity::Library;

constexpr Identity kBare{Library::kBare, true};
constexpr Identity kDirect{Library::kWeft, true};
constexpr Identity kProxied{Library::kWeft, false};
constexpr Identity kNvshmem{Library::kNvshmem, true};

TEST(Benchmark, ComparesADirectPutWithTheBareKernelRoundByRound) {
  const auto table_for = [](const Series& other, double middle_seconds) {
    return table({{{Row::Kind::kBandwidth, 1 << 17}, {other, {kDirect, {9e-3, middle_seconds, 1e-3}}}}});
  };
  const std::vector<double> seconds{1e-3, 2e-3, 4e-3};
  EXPECT_THAT(
      table_for({kBare, seconds}, 2.09e-3),
      HasSubstr("| bandwidth, 1 MiB | Weft, direct | 0.50 GB/s ±26% | 1.05 | - | at most 1.05 of bare "
                "| met |"));
  EXPECT_THAT(table_for({kBare, seconds}, 2.102e-3),
              HasSubstr("| 1.06 | - | at most 1.05 of bare | **missed** |"));
  EXPECT_THAT(table_for({kNvshmem, seconds}, 1e-3),
              HasSubstr("| - | 0.50 | at most 1.05 of bare | not run |"));
}

TEST(Benchmark, HoldsTheProxyToItsAims) {
  const auto table_for = [](const Row& row, double seconds) {
    return table({{row, {{kProxied, {seconds}}}}});
  };
  const Row latency{Row::Kind::kLatency, 1};
  const Row rate{Row::Kind::kRate, 1000};
  EXPECT_THAT(table_for(latency, 9.8e-6), HasSubstr("| 4.90 µs ±0% | - | - | under 5 µs | met |"));
  EXPECT_THAT(table_for(latency, 10.2e-6), HasSubstr("under 5 µs | **missed** |"));
  EXPECT_THAT(table_for(rate, 80e-6), HasSubstr("| 12.50 million/s ±0% | - | - | 10 million/s | met |"));
  EXPECT_THAT(table_for(rate, 101e-6), HasSubstr("10 million/s | **missed** |"));
}

}  // namespace
}  // namespace weft::bench
