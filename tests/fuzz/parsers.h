#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::test {

struct Parser {
  const char* name;
  // Returns whether the input was accepted. It aborts if what it has made of it is unsound.
  bool (*parse)(std::string_view input);
  std::vector<std::string> good_inputs;
};

// All that read what comes from outside a process.
std::vector<Parser> all_parsers();

}  // namespace weft::test
