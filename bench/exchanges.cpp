#include "bench/exchanges.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace weft::bench {
namespace {

int parse_count(const std::string& option, std::string_view text) {
  int count = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), count);
  if (problem != std::errc() || end != text.end() || count < 1) {
    throw std::invalid_argument(option + ": must be a positive number");
  }
  return count;
}

double one_way_microseconds(const Exchange& exchange, int round_trips) {
  exchange.run(1);  // the other rank is here too, and the caches hold this exchange's code
  const auto start = std::chrono::steady_clock::now();
  exchange.run(round_trips);
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  return time.count() / round_trips / 2;
}

double median_after_warm_up(std::vector<double> samples) {
  samples.erase(samples.begin(), samples.begin() + std::ssize(samples) / 4);
  std::sort(samples.begin(), samples.end());
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace

Timing parse_timing(int argc, char** argv) {
  Timing timing;
  for (int index = 1; index < argc; index += 2) {
    const std::string option = argv[index];
    if (option != "--batches" && option != "--round-trips") {
      throw std::invalid_argument(option + ": the options are --batches B and --round-trips R");
    }
    int& count = option == "--batches" ? timing.batches : timing.round_trips;
    count = parse_count(option, index + 1 < argc ? argv[index + 1] : "");
  }
  return timing;
}

void time_exchanges(const std::string& library, int rank, const Timing& timing,
                    const std::vector<Exchange>& exchanges) {
  std::vector<std::vector<double>> samples(exchanges.size());
  for (int batch = 0; batch < timing.batches; ++batch) {
    for (std::size_t index = 0; index < exchanges.size(); ++index) {
      const int round_trips = std::max(1, timing.round_trips / exchanges[index].weight);
      samples[index].push_back(one_way_microseconds(exchanges[index], round_trips));
    }
  }
  if (rank == 0) {
    std::printf("library %s\nranks 2\n", library.c_str());
    for (std::size_t index = 0; index < exchanges.size(); ++index) {
      std::printf("%s %.4f us\n", exchanges[index].row.c_str(), median_after_warm_up(samples[index]));
    }
  }
}

}  // namespace weft::bench
