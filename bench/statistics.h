// For the tables of the benchmarks.
#pragma once

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

namespace weft::bench {

inline std::string decimals(double value, int places) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.*f", places, value);
  return text.data();
}

inline double quartile(std::vector<double> values, std::size_t which) {
  std::sort(values.begin(), values.end());
  return values[(values.size() - 1) * which / 4];
}

inline double median(const std::vector<double>& values) {
  return quartile(values, 2);
}

// Half the interquartile range, such as "±3%".
inline std::string spread_of(const std::vector<double>& values) {
  return "±" + decimals((quartile(values, 3) - quartile(values, 1)) / 2 / median(values) * 100, 0) + "%";
}

// Round by round, so that noise which both have met cancels.
inline double median_ratio(std::vector<double> values, const std::vector<double>& divisors) {
  std::transform(values.begin(), values.end(), divisors.begin(), values.begin(), std::divides<>());
  return median(values);
}

// Such as "64 KiB", for whole KiB or MiB.
inline std::string size_in_words(std::size_t size_bytes) {
  const std::size_t kibibytes = size_bytes >> 10;
  return kibibytes < 1024 ? std::to_string(kibibytes) + " KiB" : std::to_string(kibibytes >> 10) + " MiB";
}

inline std::string markdown_row(const std::vector<std::string>& cells) {
  std::string line;
  for (const std::string& cell : cells) {
    line += "| " + cell + " ";
  }
  return line + "|\n";
}

inline std::string verdict(const std::string& aim, bool is_met) {
  return aim + (is_met ? " | met" : " | **missed**");
}

}  // namespace weft::bench
