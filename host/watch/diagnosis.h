#pragma once

#include <map>
#include <set>
#include <string>

#include "host/watch/wire.h"

namespace weft::watch {

// What is known of a job's ranks. One that is in neither collection has not answered.
struct Findings {
  int size = 0;
  std::map<int, Report> reports;
  std::set<int> lost;
};

// A line for each group of ranks that are doing the same, and a last one that names the cause, with no
// newline.
std::string diagnose(const Findings& findings);

}  // namespace weft::watch
