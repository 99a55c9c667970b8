#include <complex>
#include <numeric>

#include "tests/api/world.h"

namespace weft::test {
namespace {

using Ints = std::vector<int>;

Ints counting(int count, int first, int step = 1) {
  Ints values(static_cast<std::size_t>(count));
  for (int& value : values) {
    value = std::exchange(first, first + step);
  }
  return values;
}

enum class Style { kBlocking, kStarted, kPersistent, kTogether };

class Collectives : public World, public testing::WithParamInterface<Style> {
 protected:
  void run(const Collective& collective) const {
    Event event;
    if (GetParam() == Style::kBlocking) {
      team.run(collective);
    } else if (GetParam() == Style::kTogether) {
      team.run_together(std::vector{Collective::barrier(), collective});
    } else if (GetParam() == Style::kStarted) {
      team.start(collective, event);
    } else {
      team.prepare(collective).start(event);
    }
    event.wait();
  }

  const Rank last{size - 1};
};

INSTANTIATE_TEST_SUITE_P(, Collectives,
                         testing::Values(Style::kBlocking, Style::kStarted, Style::kPersistent,
                                         Style::kTogether));

TEST_P(Collectives, MoveEqualBlocks) {
  const Placed<int> own = to_send(counting(3, 3 * rank));
  const Placed<int> all = room_for(3 * static_cast<std::size_t>(size));
  run(Collective::gather(own, all, last));
  run(Collective::broadcast(all, last));
  EXPECT_EQ(all.read(), counting(3 * size, 0));

  const Placed<int> block = room_for(3);
  run(Collective::scatter(all, block, Rank{0}));
  EXPECT_EQ(block.read(), own.read());

  const Placed<int> table = to_receive(counting(size, 10 * rank));
  run(Collective::alltoall(table, table));
  EXPECT_EQ(table.read(), counting(size, rank, 10));
  run(Collective::allgather(std::span(table).subspan(rank, 1), table));
  EXPECT_EQ(table.read(), counting(size, 0, 11));
}

TEST_P(Collectives, MoveBlocksOfAnyLayout) {
  // A table of two rows, with a column for each rank.
  const Layout column = Layout::strided(2, sizeof(int), size * static_cast<std::ptrdiff_t>(sizeof(int)));
  const Placed<int> own = to_send(counting(2, rank, size));
  const Placed<int> table = room_for(2 * static_cast<std::size_t>(size));
  const Placed<int> copy = room_for(table.size());
  std::vector<Collective::Source> columns;
  std::vector<Collective::Destination> places;
  std::vector<Collective::Destination> copied_places;
  for (int owner = 0; owner < size; ++owner) {
    columns.push_back({std::span(table).subspan(owner), column});
    places.push_back({std::span(table).subspan(owner), column});
    copied_places.push_back({std::span(copy).subspan(owner), column});
  }
  run(Collective::gatherv({own}, places, last));
  const Placed<int> back = room_for(3);
  run(Collective::scatterv(columns, {back}, last));
  EXPECT_EQ(back.read(), (Ints{rank, rank + size, 0}));
  run(Collective::allgatherv({own}, places));
  EXPECT_EQ(table.read(), counting(2 * size, 0));
  run(Collective::alltoallv(columns, copied_places));
  EXPECT_EQ(copy.at(size - 1), rank);
  EXPECT_EQ(copy.at(size), rank + size);

  const Collective::Outgoing outgoing[] = {{next, columns[rank]}};
  const Collective::Incoming incoming[] = {{previous, {back}}};
  run(Collective::neighbours(outgoing, incoming));
  EXPECT_EQ(back.read(), (Ints{previous.value, previous.value + size, 0}));
}

TEST_P(Collectives, Reduce) {
  const int total = size * (size + 1) / 2;
  const Placed<int> own = to_send(counting(size, rank + 1, 0));
  const Placed<int> result = room_for(own.size());
  run(Collective::reduce(own, result, Op::kMax, last));
  EXPECT_EQ(result.at(0), rank == last.value ? size : 0);
  run(Collective::allreduce(own, result, Op::kSum));
  EXPECT_EQ(result.read(), counting(size, total, 0));
  run(Collective::exclusive_scan(own, result, Op::kSum));
  EXPECT_EQ(result.at(0), rank == 0 ? total : rank * (rank + 1) / 2);
  run(Collective::scan(own, result, Op::kSum));
  EXPECT_EQ(result.at(0), (rank + 1) * (rank + 2) / 2);
  run(Collective::reduce_scatter(own, std::span(result).first(1), Average()));
  EXPECT_EQ(result.at(0), total / size);

  std::vector<std::size_t> counts(own.size());
  counts.back() = own.size();
  run(Collective::reduce_scatter(own, std::span(result).first(counts[rank]), Op::kMin, counts));
  EXPECT_EQ(result.at(0), rank == last.value ? 1 : total / size);
}

TEST_P(Collectives, TakeEveryKindOfNumber) {
  std::vector<std::complex<double>> complex = {{2.0 * rank, 1}};
  run(Collective::allreduce(complex, complex, Average()));
  EXPECT_EQ(complex[0], std::complex<double>(size - 1, 1));

  std::vector<Located<float>> least = {{rank == 0 ? 5.0F : 1.0F, rank}};
  run(Collective::allreduce(least, least, Op::kMinLocation));
  EXPECT_EQ(least[0].index, size == 1 ? 0 : 1);

  // Up to four ones add up exactly in each format, and an average does not overflow.
  const auto check = [&]<class T>(T one, T largest) {
    const Placed<T> values = to_receive(std::vector<T>(37, largest));
    run(Collective::allreduce(values, values, Average()));
    EXPECT_EQ(values.at(36).bits, largest.bits);
    const std::vector<std::size_t> counts(size, 2);
    const std::vector<T> ones(2 * counts.size(), one);
    run(Collective::reduce_scatter(ones, std::span(values).first(2), Average(), counts));
    EXPECT_EQ(values.at(1).bits, one.bits);
    run(Collective::allreduce(values, values, Op::kSum));
    EXPECT_EQ(values.at(1).bits > one.bits, size > 1);
  };
  check(Half{0x3c00}, Half{0x7bff});
  check(Bfloat16{0x3f80}, Bfloat16{0x7e00});
  check(Float8E4m3{0x38}, Float8E4m3{0x7e});
  check(Float8E5m2{0x3c}, Float8E5m2{0x7b});
}

TEST_P(Collectives, KeepTheRanksOrderForTheProgramsOperator) {
  struct Digits {
    int value;
    int scale;
  };
  const auto join = [](const Digits& left, const Digits& right) {
    return Digits{left.value * right.scale + right.value, left.scale * right.scale};
  };
  const Placed<Digits> digits = to_receive(std::vector<Digits>(3, {rank + 1, 10}));
  run(Collective::allreduce(digits, digits, {join, Order::kOfRanks}));
  EXPECT_EQ(std::to_string(digits.at(2).value), std::string("123456789").substr(0, size));
}

using CollectiveCalls = World;

TEST_F(CollectiveCalls, ManyAreInFlightOnOverlappingTeamsThatMayBeDropped) {
  Event event;
  std::vector<Ints> data(12, counting(5000, rank));
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Team other = index % 2 == 0 ? team.duplicate() : team;
    other.start(Collective::allreduce(data[index], data[index], Op::kMax), event);
  }
  event.wait();
  EXPECT_EQ(data, std::vector(12, counting(5000, size - 1)));
}

TEST_F(CollectiveCalls, PersistentOnesRunAgainAndInAnyOrder) {
  std::array<Ints, 2> data = {Ints(1), Ints(1)};
  const std::array calls = {team.prepare(Collective::allreduce(data[0], data[0], Op::kSum)),
                            team.prepare(Collective::allreduce(data[1], data[1], Op::kSum))};
  Event event;
  for (int round = 1; round <= 3; ++round) {
    data[0][0] = round;
    data[1][0] = 100 * round;
    calls[rank % 2].start(event);
    calls[1 - rank % 2].start(event);
    event.wait();
    EXPECT_EQ(data, (std::array{Ints{round * size}, Ints{100 * round * size}}));
  }
}

TEST_F(CollectiveCalls, SmallOnesOfAKindShareOneExchange) {
  std::vector<Placed<int>> data;
  std::vector<Collective> calls;
  data.reserve(40);
  for (int count = 1; count <= 10; ++count) {
    const auto& sums = data.emplace_back(to_receive(counting(count, 1)));
    const auto& peaks = data.emplace_back(to_receive(counting(count, rank)));
    const auto& spread = data.emplace_back(to_receive(counting(count, rank)));
    const auto& all = data.emplace_back(to_receive(counting(count * size, rank, 0)));
    calls.push_back(Collective::allreduce(sums, sums, Op::kSum));
    calls.push_back(Collective::reduce(peaks, peaks, Op::kMax, Rank{0}));
    calls.push_back(Collective::broadcast(spread, Rank{size - 1}));
    calls.push_back(Collective::allgather(std::span(all).subspan(rank * count, count), all));
  }
  team.run_together(calls);
  for (int count = 1; count <= 10; ++count) {
    const Placed<int>* four = &data[4 * (count - 1)];
    EXPECT_EQ(four[0].read(), counting(count, size, size));
    EXPECT_EQ(four[1].read(), counting(count, rank == 0 ? size - 1 : rank));
    EXPECT_EQ(four[2].read(), counting(count, size - 1));
    EXPECT_EQ(four[3].at(count * size - count), size - 1);
    EXPECT_EQ(four[3].at(count - 1), 0);
  }
}

TEST_F(CollectiveCalls, MisuseIsRefusedBeforeAnythingIsSent) {
  Ints few(3);
  Ints many(4 * static_cast<std::size_t>(size));
  std::vector<float> reals(1);
  const std::pair<Collective, std::string> cases[] = {
      {Collective::allgather(few, many),
       "allgather: the output has " + std::to_string(16 * size) + " bytes, but must have"},
      {Collective::allreduce(std::span(many).first(2), std::span(many).subspan(1, 2), Op::kSum), "overlap"},
      {Collective::allreduce(reals, reals, Op::kBitwiseOr), "bitwise or is not defined for float"},
      {Collective::allreduce(few, few, Op::kReplace), "only for windows"},
      {Collective::scan(few, few, Average()), "a scan has no average"},
      {Collective::broadcast(few, Rank{size}), "there is no rank"},
      {Collective::allgatherv({few}, {}), "there are 0 destinations"},
      {Collective::reduce_scatter(few, few, Op::kSum, std::vector<std::size_t>(size, 4)), "add up to more"},
  };
  for (const auto& refused : cases) {
    EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, refused.second, [&] { team.run(refused.first); }));
  }
}

TEST_F(CollectiveCalls, AnOperatorThatThrowsFailsTheCall) {
  Ints data(1);
  const auto fail = [](int /*left*/, int /*right*/) -> int { throw std::runtime_error("no luck"); };
  if (size > 1) {
    EXPECT_TRUE(throws(Error::Kind::kAborted, "no luck", [&] {
      team.run(Collective::allreduce(data, data, {fail, Order::kAny}));
    }));
  }
}

}  // namespace
}  // namespace weft::test
