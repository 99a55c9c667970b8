#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace weft::test {

struct Command {
  std::vector<std::string> arguments;    // the program is looked up on PATH
  std::vector<std::string> environment;  // NAME=value, added to the test's own
  std::string input;
  std::chrono::seconds time_limit{120};
};

struct CommandResult {
  int exit_code = 0;  // 128 + the number of a fatal signal; 124 past the time limit
  std::string output;
  std::string errors;
};

CommandResult run(const Command& command);

// A file of the build tree, such as built("bin/mpiexec").
std::string built(const std::string& relative_path);

}  // namespace weft::test
