// libFuzzer's way in. An input's first byte chooses the parser.

#include <cstdint>
#include <fstream>

#include "tests/fuzz/parsers.h"

// Puts the good inputs into the corpus, whose folder is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {  // NOLINT(readability-identifier-naming)
  char choice = 0;
  for (const weft::test::Parser& parser : weft::test::all_parsers()) {
    int number = 0;
    for (const std::string& input : parser.good_inputs) {
      std::ofstream(std::string((*argv)[*argc - 1]) + '/' + parser.name + std::to_string(++number))
          << choice << input;
    }
    ++choice;
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<weft::test::Parser> parsers = weft::test::all_parsers();
  if (size != 0) {
    parsers[data[0] % parsers.size()].parse({reinterpret_cast<const char*>(data) + 1, size - 1});
  }
  return 0;
}
