#pragma once

#include <string>
#include <vector>

#include "bench/in_kernel/rows.h"

namespace weft::bench {

// One library's times for a row.
struct Series {
  Identity identity;
  std::vector<double> seconds;  // of one repeat, in each round
};

struct Results {
  Row row;
  std::vector<Series> series;
};

std::string title_of(const Row& row);
std::string title_of(const Identity& identity);

// In Markdown, with Weft's aims and whether they were met.
std::string table(const std::vector<Results>& results);

}  // namespace weft::bench
