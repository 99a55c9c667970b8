#pragma once

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

// Exits if the command line asks for help.
inline void help_if_asked(int argc, char** argv, const char* help) {
  if (argc == 2 && std::string(argv[1]) == "--help") {
    std::fputs(help, stdout);
    std::exit(EXIT_SUCCESS);
  }
}

// The command line has all of the sizes, or none. The first line of `help` gives the usage.
inline std::vector<int> read_sizes(int argc, char** argv, const std::string& help, std::vector<int> sizes) {
  help_if_asked(argc, argv, help.c_str());
  constexpr long kLargest = 100000;
  const std::invalid_argument misuse(help.substr(0, help.find('\n')) + ", each from 1 to " +
                                     std::to_string(kLargest));
  if (argc != 1 && static_cast<std::size_t>(argc) != 1 + sizes.size()) {
    throw misuse;
  }
  for (int index = 1; index < argc; ++index) {
    char* end = nullptr;
    const long size = std::strtol(argv[index], &end, 10);
    if (size < 1 || size > kLargest || *end != '\0') {
      throw misuse;
    }
    sizes[index - 1] = static_cast<int>(size);
  }
  return sizes;
}

inline int report(const char* program, const std::exception& failure) {
  std::fprintf(stderr, "%s: %s\n", program, failure.what());
  return EXIT_FAILURE;
}
