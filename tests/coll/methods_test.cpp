// Every method of every collective, forced, against a serial reference.

#include <cmath>

#include "coll/schedule/algorithms.h"
#include "coll/team.h"
#include "tests/coll/problem.h"
#include "tests/support/cluster.h"
#include "tests/support/far_space.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;
using test::FarSpace;
using test::Member;
using test::Network;
using test::succeeds;
using Word = std::uint64_t;
using Words = std::vector<Word>;

Word input_word(int rank, std::size_t index) {
  return (static_cast<Word>(rank + 1) * 0x9e3779b97f4a7c15 + index * 0xd1b54a32d192ed03) | 1;
}

// Each word is a map x -> low * x + high. Their composition is associative, and does not commute.
Word compose(Word left, Word right) {
  const auto low = static_cast<std::uint32_t>(left * right);
  const auto high = static_cast<std::uint32_t>((left >> 32) * right + (right >> 32));
  return Word{high} << 32 | low;
}

class Composition final : public UserOperator {
 public:
  Composition() : UserOperator(sizeof(Word), false) {}

  Status apply(const std::byte* left, std::byte* right, std::size_t count) override {
    for (std::size_t index = 0; index < count; ++index) {
      Word& result = reinterpret_cast<Word*>(right)[index];
      result = compose(reinterpret_cast<const Word*>(left)[index], result);
    }
    return {};
  }
};

Words expected_of(const Problem& problem, int rank, bool composes) {
  Words words;
  for (const Problem::Piece& piece : problem.pieces(rank)) {
    for (std::size_t index = piece.offset; index < piece.offset + piece.count; ++index) {
      Word result = input_word(piece.first_rank, index);
      for (int source = piece.first_rank + 1; source < piece.first_rank + piece.ranks; ++source) {
        result = composes ? compose(result, input_word(source, index)) : result + input_word(source, index);
      }
      words.push_back(result);
    }
  }
  return words;
}

class Sweep {
 public:
  explicit Sweep(Member& member)
      : resources_{member.messenger(), member.settings(), member.neighbourhood()},
        team_(resources_, member.job().group, member.world().context),
        far_(member.lane().tasks()) {}

  // The calls take turns at being in place, on each mix of memory, and by each operator. Those periods share
  // no factor.
  void run(bool only_shared) {
    for (const Collective::Kind kind : all_kinds()) {
      Blocks blocks;
      const Words few(Problem{kind, team_.size(), 0, 1}.memory(team_.rank()).size);
      for (const Method method : team_.methods_for(
               Problem{kind, team_.size(), 0, 1}.call(team_.rank(), array_of(few), sizeof(Word), blocks))) {
        if (only_shared && !method.is_shared) {
          continue;
        }
        bool has_moved_data = false;
        const int roots = has_root(kind) ? team_.size() : 1;
        for (int call = 0; call < std::max(roots, only_shared ? 24 : 6); ++call, ++turn_) {
          const std::size_t count =
              std::array<std::size_t, 7>{0, 1, 3, 131, 17, 1, only_shared ? 1201U : 67U}[turn_ % 7];
          const Problem problem{kind, team_.size(), call % roots, count, turn_ % 2 == 0, turn_ % 11 < 5};
          has_moved_data |= check(problem, method) && count != 0;
        }
        EXPECT_TRUE(has_moved_data) << method.name() << ' ' << name_of(kind);
        if (kind == kAllreduce) {
          check_same_bits(method);
        }
      }
    }
  }

 private:
  template <class T>
  static Buffer array_of(const std::vector<T>& values) {
    return Buffer::host(values.data(), values.size() * sizeof(T));
  }

  // False if the call was too large for the method, so that another took its place.
  bool check(const Problem& problem, Method method) {
    const Problem::Memory where = problem.memory(team_.rank());
    Words words(where.size + 1, 7);
    for (std::size_t index = 0; index < where.input_count; ++index) {
      words[where.input + index] = input_word(team_.rank(), index);
    }
    const bool composes = reduces(problem.kind) && turn_ % 3 == 0 && !method.is_shared &&
                          (method.algorithm->needs & Algorithm::kCommuting) == 0;
    Words expected = words;
    std::ranges::copy(expected_of(problem, team_.rank(), composes),
                      expected.begin() + static_cast<std::ptrdiff_t>(where.output));

    Buffer array = array_of(words);
    const bool is_far = turn_ % 5 == 1 || (turn_ % 5 == 3 && team_.rank() % 2 == 1);
    if (is_far) {
      array.space = &far_;
      FarSpace::invert(array);
    }
    Blocks blocks;
    Collective call = problem.call(team_.rank(), array, sizeof(Word), blocks);
    call.combination = {.reduction = {ElementType::kUint64}, .user = composes ? &composition_ : nullptr};
    EXPECT_TRUE(succeeds(team_.run_by(call, method)));
    if (is_far) {
      FarSpace::invert(array);
    }
    EXPECT_TRUE(words == expected) << method.name() << ' ' << problem.describe() << ", turn " << turn_;
    if (method.algorithm == nullptr) {
      return true;
    }
    const bool has_run = team_.last_path() == method.algorithm->path;
    EXPECT_TRUE(has_run || (method.algorithm->needs & (Algorithm::kSmallWhole | Algorithm::kSmallNode)) != 0)
        << method.name() << ' ' << problem.describe();
    return has_run;
  }

  void check_same_bits(Method method) {
    std::vector<double> input(301);
    for (std::size_t index = 0; index < input.size(); ++index) {
      const Word word = input_word(team_.rank(), index);
      input[index] =
          std::ldexp(static_cast<double>(static_cast<std::int64_t>(word)), static_cast<int>(word >> 20 & 31));
    }
    const std::vector<double> first(input.size());
    const std::vector<double> second(input.size());
    for (const auto* output : {&first, &second}) {
      EXPECT_TRUE(succeeds(team_.run_by(
          {kAllreduce, array_of(input), array_of(*output), 0, {{ElementType::kDouble}}}, method)));
    }
    EXPECT_TRUE(succeeds(team_.run({.kind = kBroadcast, .output = array_of(second)})));
    EXPECT_TRUE(first == second) << method.name();
  }

  TeamResources resources_;
  Team team_;
  FarSpace far_;
  Composition composition_;
  std::size_t turn_ = 0;
};

class Methods : public testing::TestWithParam<int> {};

TEST_P(Methods, EachMatchesTheReferenceAcrossNodes) {
  const Settings settings{.ranks_per_node = GetParam() < 7 ? 2 : 3, .coll_segment_bytes = 512};
  test::Cluster({Network::kNodesOverTest, settings, 9}).run(GetParam(), [](Member& member) {
    Sweep(member).run(false);
  });
}

TEST_P(Methods, SharedMemoryMatchesTheReference) {
  // The least whose buffers have a cache line for each rank.
  const auto team_bytes =
      static_cast<std::int64_t>(std::bit_ceil(static_cast<unsigned>(std::max(GetParam(), 8)))) << 10;
  test::Cluster({.settings = {.shm_team_bytes = team_bytes}}).run(GetParam(), [](Member& member) {
    Sweep(member).run(true);
  });
}

INSTANTIATE_TEST_SUITE_P(Ranks, Methods, testing::Values(1, 2, 3, 4, 5, 6, 7, 8, 9, 17),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::coll
