#pragma once

#include <string>
#include <vector>

#include "bench/on_stream/rows.h"

namespace weft::bench::on_stream {

// One library's times for a row.
struct Series {
  Library library;
  std::vector<double> seconds;  // of one call, in each round
};

struct Results {
  Row row;
  std::vector<Series> series;
};

std::string title_of(const Row& row);
std::string title_of(Library library);

// In Markdown. Images are held to Weft's aims, which are meant for an H100.
std::string table(const std::vector<Results>& results, const Crew& crew);

}  // namespace weft::bench::on_stream
