// What puts, gets and atomics do to memory.

#include <algorithm>
#include <array>
#include <complex>
#include <numeric>
#include <random>

#include "tests/api/windows.h"

namespace weft::test {
namespace {

using Bytes = std::vector<std::byte>;

// ---- Seeded operations against a plain reference

// A layout, and the offset of each of its bytes in packed order.
struct Shape {
  Layout layout;
  std::vector<std::size_t> offsets;
};

// Disjoint blocks below 3 * size_bytes + 64, equal and in order or else unequal and shuffled.
Shape random_shape(std::mt19937_64& random, std::size_t size_bytes) {
  const std::size_t most_block_bytes = std::array<std::size_t, 4>{7, 64, 9000, size_bytes}[random() % 4];
  const bool is_regular = random() % 2 == 0;
  std::vector<Layout::Block> blocks;
  for (std::size_t offset = random() % 64, left = size_bytes; left != 0;) {
    const std::size_t length =
        std::min(left, is_regular ? most_block_bytes : 1 + random() % most_block_bytes);
    blocks.push_back({static_cast<std::ptrdiff_t>(offset), length});
    offset += length + (is_regular ? length : random() % (length + 1));
    left -= length;
  }
  if (!is_regular) {
    std::shuffle(blocks.begin(), blocks.end(), random);
  }
  Shape shape{Layout::indexed(blocks), {}};
  for (const Layout::Block& block : blocks) {
    shape.offsets.resize(shape.offsets.size() + block.size_bytes);
    std::iota(shape.offsets.end() - static_cast<std::ptrdiff_t>(block.size_bytes), shape.offsets.end(),
              block.offset_bytes);
  }
  return shape;
}

void copy_shape(Bytes& to, const Shape& to_shape, const Bytes& from, const Shape& from_shape) {
  for (std::size_t index = 0; index < from_shape.offsets.size(); ++index) {
    to[to_shape.offsets[index]] = from[from_shape.offsets[index]];
  }
}

// Sums little-endian 32-bit numbers, whose bytes may lie anywhere.
void add_shape(Bytes& to, const Shape& to_shape, const Bytes& from, const Shape& from_shape) {
  unsigned carry = 0;
  for (std::size_t index = 0; index < from_shape.offsets.size(); ++index) {
    std::byte& sum = to[to_shape.offsets[index]];
    carry = (index % 4 == 0 ? 0 : carry >> 8) + std::to_integer<unsigned>(sum) +
            std::to_integer<unsigned>(from[from_shape.offsets[index]]);
    sum = static_cast<std::byte>(carry & 0xff);
  }
}

std::span<std::uint32_t> numbers_in(std::span<std::byte> bytes) {
  return {reinterpret_cast<std::uint32_t*>(bytes.data()), bytes.size() / sizeof(std::uint32_t)};
}

TEST_P(EveryMemory, OperationsWithAnyLayoutsMatchAPlainReference) {
  using Number = std::uint32_t;
  constexpr std::array<std::size_t, 5> kSizes = {4, 44, 1000, 12'292, 70'000};
  constexpr std::size_t kRegionBytes = 3 * kSizes.back() + 64;

  const Arena arena(team, GetParam(), kRegionBytes);
  const Window<Number> window = arena.window<Number>();
  const std::uint64_t seed = 1000 * static_cast<std::uint64_t>(GetParam()) + rank;
  std::mt19937_64 random(seed);
  Bytes source(kRegionBytes);
  std::generate_n(numbers_in(source).begin(), kRegionBytes / sizeof(Number), std::ref(random));
  const Placed placed_source = to_send(source);
  const std::span<Number> operand = numbers_in(placed_source);
  Bytes reference(kRegionBytes);
  for (std::size_t step = 0; step < 4 * kSizes.size(); ++step) {
    SCOPED_TRACE(testing::Message() << "seed " << seed << ", step " << step);
    const Shape there = random_shape(random, kSizes[step % kSizes.size()]);
    const Shape here = random_shape(random, there.offsets.size());
    const Target target{next, arena.offset<Number>(next), there.layout};
    Bytes expected(kRegionBytes);
    const Placed fetched = to_send(expected);
    if (step % 2 == 1) {
      copy_shape(expected, here, reference, there);
    }
    if (step % 4 == 0) {
      window.put(target, {operand, here.layout});
      copy_shape(reference, there, source, here);
    } else if (step % 4 == 1) {
      window.get(target, {numbers_in(fetched), here.layout});
    } else if (step % 4 == 2) {
      window.accumulate(target, {operand, here.layout}, Op::kSum);
    } else {
      window.get_accumulate(target, {operand, here.layout}, {numbers_in(fetched), here.layout}, Op::kSum);
    }
    if (step % 4 >= 2) {
      add_shape(reference, there, source, here);
    }
    EXPECT_EQ(std::memcmp(fetched.read().data(), expected.data(), kRegionBytes), 0);
    window.fence();
    window.get(arena.at<Number>(next), numbers_in(fetched));
    EXPECT_EQ(std::memcmp(fetched.read().data(), reference.data(), kRegionBytes), 0);
  }
}

TEST_P(EveryMemory, LargeUpdatesKeepTheirOrderAmongSmallOnes) {
  const Arena arena(team, GetParam(), kLargeCount * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Target target = arena.at<Word>(next);
  std::vector<Word> values(kLargeCount);
  std::iota(values.begin(), values.end(), 1);
  const Placed operand = to_send(values);
  const Placed previous_values = to_send(values);
  const Placed fetched = to_send<Word>({0, 0});
  Event all;
  window.accumulate(target, operand, Op::kReplace, &all);
  window.fetch_and_op(target, 5, Op::kProduct, *fetched.data(), all);
  window.get_accumulate(target, operand, previous_values, Op::kSum, &all);
  window.compare_and_swap(target, 6, -1, fetched.data()[1], all);
  all.wait();
  window.collective_fence();

  EXPECT_EQ(fetched.read(), (std::vector<Word>{1, 6}));
  values[0] = 5;
  EXPECT_TRUE(previous_values.read() == values);
  std::ranges::transform(values, values.begin(), [](Word value) { return 2 * value; });
  values[0] = -1;
  EXPECT_TRUE(arena.read<Word>() == values);
}

TEST_P(EveryMemory, ALayoutRepeatsAndMayRunBackwardsOrNameAnElementTwice) {
  const Arena arena(team, GetParam(), 8 * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Placed values = to_send<Word>({1, 2, 3});
  Event event;
  // The layouts are gone before the operations are.
  window.put({next, arena.offset<Word>(next, 4), Layout::of<Word>().with_extent(-16)}, values,
             {.event = &event});
  window.accumulate({next, arena.offset<Word>(next), Layout::indexed({{56, 8}, {8, 8}, {56, 8}})}, values,
                    Op::kSum, &event);
  event.wait();
  window.collective_fence();
  EXPECT_TRUE(std::ranges::equal(arena.read<Word>(), std::array<Word, 8>{3, 2, 2, 0, 1, 0, 0, 4}));
}

// ---- Atomics

template <class T>
void expect_update(const Arena& arena, Rank owner, T before, Op op, T operand, T after) {
  const auto same = [](const T& one, const T& other) {
    if constexpr (requires { one.index; }) {
      return one.value == other.value && one.index == other.index;
    } else {
      return one == other;
    }
  };
  const Window<T> window = arena.window<T>();
  window.fetch_and_op(arena.at<T>(owner), before, Op::kReplace);
  EXPECT_TRUE(same(window.fetch_and_op(arena.at<T>(owner), operand, op), before)) << static_cast<int>(op);
  EXPECT_TRUE(same(window.fetch_and_op(arena.at<T>(owner), operand, Op::kNoOp), after))
      << static_cast<int>(op);
}

TEST_P(EveryMemory, EveryOperatorAndKindOfNumberUpdatesAnElement) {
  using Complex = std::complex<double>;
  const Arena arena(team, GetParam(), 32);
  const std::array<int, 10> results = {18, 72, 6, 12, 1, 1, 0, 4, 14, 10};
  for (std::size_t op = 0; op < results.size(); ++op) {
    expect_update<int>(arena, next, 12, static_cast<Op>(op), 6, results[op]);
  }
  expect_update<std::int8_t>(arena, next, -1, Op::kMin, 1, -1);
  expect_update<unsigned long long>(arena, next, ~0ULL, Op::kMin, 1, 1);
  expect_update<bool>(arena, next, true, Op::kLogicalXor, true, false);
  expect_update<float>(arena, next, 1.5F, Op::kProduct, -2, -3);
  expect_update<long double>(arena, next, 1.5L, Op::kSum, 0.25L, 1.75L);
  expect_update<Complex>(arena, next, {1, 2}, Op::kProduct, {3, 4}, {-5, 10});
  expect_update<Located<double>>(arena, next, {2, 7}, Op::kMaxLocation, {2, 3}, {2, 3});
}

TEST_P(EveryMemory, AccumulatesAndFetchesOnOneWordLoseNothing) {
  constexpr std::size_t kWords = 1024;
  const Word rounds = repeats(200);
  const Arena arena(team, GetParam(), kWords * sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Target target = arena.at<Word>(kFirst);
  const Placed ones = to_send(std::vector<Word>(kWords, 1));
  Word last = -1;
  for (Word round = 0; round < rounds; ++round) {
    window.accumulate(target, ones, Op::kSum);
    const Word seen = window.fetch_and_op(target, 1, Op::kSum);
    EXPECT_GE(seen, last + 2);  // this rank's own updates stay in order
    last = seen;
  }
  window.collective_fence();
  if (rank == 0) {
    EXPECT_EQ(arena.first_word(), 2 * rounds * size);
    EXPECT_EQ(std::ranges::count(arena.read<Word>(), rounds * size), kWords - 1);
  }
}

TEST_P(EveryMemory, CompareAndSwapOfSixteenBytesIsAtomic) {
  using Pair = std::array<Word, 2>;
  const Word rounds = repeats(32);
  const Arena arena(team, GetParam(), sizeof(Pair));
  const Window<Pair> window = arena.window<Pair>();
  Pair expected{};
  for (Word done = 0; done < rounds;) {
    const Pair seen =
        window.compare_and_swap(arena.at<Pair>(kFirst), expected, {expected[0] + 1, expected[1] - 1});
    EXPECT_EQ(seen[0], -seen[1]);
    done += seen == expected ? 1 : 0;
    expected = seen;
  }
  window.collective_fence();
  EXPECT_EQ(window.compare_and_swap(arena.at<Pair>(kFirst), {}, {})[0], rounds * size);
}

TEST_P(EveryMemory, AFloodOfFetchesFromAllRanksGivesDistinctTicketsInOrder) {
  const Word count = repeats(1500);
  const Arena arena(team, GetParam(), sizeof(Word));
  const Window<Word> window = arena.window<Word>();
  const Placed placed = to_send(std::vector<Word>(count));
  Event all;
  for (Word& ticket : placed) {
    window.fetch_and_op(arena.at<Word>(kFirst), 1, Op::kSum, ticket, all);
    EXPECT_LE(all.pending(), 512);
  }
  all.wait();
  const std::vector<Word> tickets = placed.read();
  EXPECT_EQ(std::adjacent_find(tickets.begin(), tickets.end(), std::greater_equal()), tickets.end());
  window.collective_fence();
  EXPECT_EQ(window.fetch_and_op(arena.at<Word>(kFirst), 0, Op::kNoOp), count * size);
}

}  // namespace
}  // namespace weft::test
