#include "bench/on_stream/report.h"

#include <cmath>

#include "bench/statistics.h"

namespace weft::bench::on_stream {
namespace {

constexpr std::size_t kSmallBytes = 1 << 10;
constexpr double kMostMicroseconds = 5;
constexpr std::size_t kLargeBytes = 64 << 20;
constexpr double kLeastOfCopy = 0.85;

const Series* find(const Results& results, Library library) {
  const auto found = std::ranges::find(results.series, library, &Series::library);
  return found != results.series.end() ? &*found : nullptr;
}

// All images share one GPU's memory, so their bytes add up.
double rate_over_copy(const Series& series, const Series& copy, const Crew& crew) {
  return crew.local_images * median_ratio(copy.seconds, series.seconds);
}

std::string aim_cells(const Series& series, const Results& results, const Crew& crew) {
  const Row& row = results.row;
  if (crew.local_images == 1 || series.library != Library::kWeft || row.kind != Kind::kAllreduce) {
    return "- | -";
  }
  if (row.size_bytes == kSmallBytes && row.is_in_graph) {
    return verdict("at most " + decimals(kMostMicroseconds, 0) + " µs",
                   median(series.seconds) * 1e6 <= kMostMicroseconds);
  }
  const Series* copy = find(results, Library::kCopy);
  if (row.size_bytes >= kLargeBytes && copy != nullptr) {
    return verdict(decimals(kLeastOfCopy, 2) + " of the copy",
                   rate_over_copy(series, *copy, crew) >= kLeastOfCopy);
  }
  return "- | -";
}

// Ratios are rounded against Weft, so that one just past its aim does not look equal to it.
std::string line_of(const Series& series, const Results& results, const Crew& crew) {
  const Series* nccl = find(results, Library::kNccl);
  const Series* copy = find(results, Library::kCopy);
  const bool is_copy = series.library == Library::kCopy;
  const double seconds = median(series.seconds);
  const auto size_bytes = static_cast<double>(results.row.size_bytes);
  std::string over_nccl = "-";
  if (nccl != nullptr && nccl != &series && !is_copy) {
    over_nccl = decimals(std::ceil(100 * median_ratio(series.seconds, nccl->seconds)) / 100, 2);
  }
  std::string over_copy = "-";
  if (copy != nullptr && !is_copy) {
    over_copy = decimals(std::floor(100 * rate_over_copy(series, *copy, crew)) / 100, 2);
  }
  return markdown_row({title_of(results.row), title_of(series.library),
                       decimals(seconds * 1e6, 2) + " " + spread_of(series.seconds),
                       decimals(size_bytes / seconds / 1e9, 1), over_nccl, over_copy,
                       aim_cells(series, results, crew)});
}

}  // namespace

std::string title_of(const Row& row) {
  constexpr std::array kNames{"allreduce", "reduce-scatter", "all-gather", "broadcast", "all-to-all", "copy"};
  return kNames.at(static_cast<std::size_t>(row.kind)) + (", " + size_in_words(row.size_bytes)) +
         (row.is_in_graph ? ", in a graph" : "");
}

std::string title_of(Library library) {
  constexpr std::array kNames{"Weft", "Weft, registered", "NCCL", "cudaMemcpyAsync"};
  return kNames.at(static_cast<std::size_t>(library));
}

std::string table(const std::vector<Results>& results, const Crew& crew) {
  std::string text =
      "| row | by | µs | size / time, GB/s | time over NCCL | rate over the copy | aim | result |\n"
      "|---|---|---|---|---|---|---|---|\n";
  for (const Results& each : results) {
    for (const Series& series : each.series) {
      text += line_of(series, each, crew);
    }
  }
  return text;
}

}  // namespace weft::bench::on_stream
