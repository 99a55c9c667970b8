// The quick, seeded form of the fuzzing, which any compiler builds. scripts/fuzz has the long one.

#include <gtest/gtest.h>

#include <random>

#include "tests/fuzz/parsers.h"

namespace weft::test {
namespace {

constexpr int kInputsForEach = 10000;

void mutate(std::string& input, std::mt19937& random) {
  const std::vector<std::string> extremes{"\xff\xff\xff\xff",
                                          "\xff\xff\xff\x7f",
                                          std::string(8, '\0'),
                                          "-1",
                                          "2147483648",
                                          "9223372036854775807",
                                          "\n",
                                          " "};
  const std::size_t place = random() % (input.size() + 1);
  const std::size_t length = 1 + random() % 8;
  const std::string& extreme = extremes[random() % extremes.size()];
  switch (random() % 6) {
    case 0:
      input.replace(place, 1, 1, static_cast<char>(random()));
      break;
    case 1:
      input.replace(place, extreme.size(), extreme);
      break;
    case 2:
      input.insert(place, extreme);
      break;
    case 3:
      input.erase(place, length);
      break;
    case 4:
      input.insert(place, input.substr(random() % (input.size() + 1), length * length));
      break;
    default:
      input.resize(place);
  }
}

class Parsers : public testing::TestWithParam<Parser> {};

INSTANTIATE_TEST_SUITE_P(All, Parsers, testing::ValuesIn(all_parsers()),
                         [](const auto& each) { return std::string(each.param.name); });

TEST_P(Parsers, TakeGoodInputAndSurviveDamagedInput) {
  const Parser& parser = GetParam();
  for (const std::string& input : parser.good_inputs) {
    ASSERT_TRUE(parser.parse(input)) << input;
  }
  std::mt19937 random(1);
  int refused = 0;
  for (int turn = 0; turn < kInputsForEach; ++turn) {
    std::string input = parser.good_inputs[turn % parser.good_inputs.size()];
    for (int change = 0; change <= turn % 3; ++change) {
      mutate(input, random);
    }
    // In a block of its own size, so that a sanitizer sees any read beyond it.
    const std::vector<char> exact(input.begin(), input.end());
    refused += parser.parse({exact.data(), exact.size()}) ? 0 : 1;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kInputsForEach);
}

}  // namespace
}  // namespace weft::test
