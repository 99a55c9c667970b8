#include "bench/in_kernel/report.h"

#include <cmath>
#include <optional>

#include "bench/statistics.h"

namespace weft::bench {
namespace {

using Library = Identity::Library;

constexpr std::size_t kWordBytes = 8;
constexpr double kMostOfBare = 1.05;
constexpr double kProxiedMicroseconds = 5;
constexpr double kProxiedMillionPuts = 10;

struct Figure {
  double value;
  const char* unit;
};

Figure figure_of(const Row& row, double seconds) {
  const auto words = static_cast<double>(row.words);
  switch (row.kind) {
    case Row::Kind::kLatency:
      return {seconds / 2 * 1e6, "µs"};
    case Row::Kind::kBandwidth:
      return {words * kWordBytes / seconds / 1e9, "GB/s"};
    case Row::Kind::kRate:
      break;
  }
  return {words / seconds / 1e6, "million/s"};
}

std::string result_of(const Row& row, const Series& series) {
  const Figure figure = figure_of(row, median(series.seconds));
  return decimals(figure.value, 2) + " " + figure.unit + " " + spread_of(series.seconds);
}

std::optional<double> time_over(Library other, const Series& series, const Results& results) {
  for (const Series& candidate : results.series) {
    if (candidate.identity.library == other && &candidate != &series) {
      return median_ratio(series.seconds, candidate.seconds);
    }
  }
  return std::nullopt;
}

// Rounded up, so that a ratio just past its aim does not look equal to it.
std::string ratio_cell(std::optional<double> ratio) {
  return ratio ? decimals(std::ceil(*ratio * 100) / 100, 2) : "-";
}

std::string aim_cells(const Series& series, const Results& results) {
  if (series.identity.library != Library::kWeft) {
    return "- | -";
  }
  if (series.identity.is_direct) {
    const std::string aim = "at most " + decimals(kMostOfBare, 2) + " of bare";
    const std::optional<double> ratio = time_over(Library::kBare, series, results);
    return ratio ? verdict(aim, *ratio <= kMostOfBare) : aim + " | not run";
  }
  const double value = figure_of(results.row, median(series.seconds)).value;
  switch (results.row.kind) {
    case Row::Kind::kLatency:
      return verdict("under " + decimals(kProxiedMicroseconds, 0) + " µs", value < kProxiedMicroseconds);
    case Row::Kind::kRate:
      return verdict(decimals(kProxiedMillionPuts, 0) + " million/s", value >= kProxiedMillionPuts);
    case Row::Kind::kBandwidth:
      break;
  }
  return "- | -";
}

}  // namespace

std::string title_of(const Row& row) {
  switch (row.kind) {
    case Row::Kind::kLatency:
      return "latency, 8 B with signal";
    case Row::Kind::kRate:
      return "rate, 8 B";
    case Row::Kind::kBandwidth:
      break;
  }
  return "bandwidth, " + size_in_words(row.words * kWordBytes);
}

std::string title_of(const Identity& identity) {
  if (identity.library == Library::kBare) {
    return "bare kernel";
  }
  return std::string(identity.library == Library::kWeft ? "Weft" : "NVSHMEM") +
         (identity.is_direct ? ", direct" : ", proxied");
}

std::string table(const std::vector<Results>& results) {
  std::string text =
      "| row | by | median | time over bare | time over NVSHMEM | aim | result |\n"
      "|---|---|---|---|---|---|---|\n";
  for (const Results& each : results) {
    for (const Series& series : each.series) {
      text += markdown_row({title_of(each.row), title_of(series.identity), result_of(each.row, series),
                            ratio_cell(time_over(Library::kBare, series, each)),
                            ratio_cell(time_over(Library::kNvshmem, series, each)), aim_cells(series, each)});
    }
  }
  return text;
}

}  // namespace weft::bench
