// The table of bench/stream_collectives, which only a real GPU fills.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "bench/on_stream/report.h"

namespace weft::bench::on_stream {
namespace {

using ::testing::HasSubstr;

constexpr Crew kFourImages{.local_images = 4};

TEST(Benchmark, HoldsASmallAllreduceInAGraphToItsAim) {
  const auto table_for = [](bool is_in_graph, double seconds) {
    const Row row{Kind::kAllreduce, 1024, is_in_graph};
    return table({{row, {{Library::kWeft, {seconds}}, {Library::kNccl, {8e-6}}}}}, kFourImages);
  };
  EXPECT_THAT(
      table_for(true, 4.9e-6),
      HasSubstr("| allreduce, 1 KiB, in a graph | Weft | 4.90 ±0% | 0.2 | 0.62 | - | at most 5 µs | met |"));
  EXPECT_THAT(table_for(true, 5.1e-6), HasSubstr("at most 5 µs | **missed** |"));
  EXPECT_THAT(table_for(false, 5.1e-6), HasSubstr("| 0.64 | - | - | - |"));
}

TEST(Benchmark, CountsEachImagesBytesAgainstTheCopy) {
  const auto table_for = [](const Crew& crew, double seconds) {
    const Row row{Kind::kAllreduce, 64 << 20};
    return table({{row, {{Library::kWeft, {seconds}}, {Library::kCopy, {50e-6}}}}}, crew);
  };
  EXPECT_THAT(table_for(kFourImages, 235e-6), HasSubstr("| - | 0.85 | 0.85 of the copy | met |"));
  EXPECT_THAT(table_for(kFourImages, 236e-6), HasSubstr("| - | 0.84 | 0.85 of the copy | **missed** |"));
  EXPECT_THAT(table_for({.processes = 4}, 235e-6), HasSubstr("| - | 0.21 | - | - |"));
}

}  // namespace
}  // namespace weft::bench::on_stream
