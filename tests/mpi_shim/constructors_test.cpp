// Communicators that have no one parent, inter-communicators and topologies.

#include <algorithm>
#include <climits>
#include <numeric>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;
using Ranks = std::vector<int>;

Ranks local_members(MPI_Comm comm) {
  MPI_Group group;
  MPI_Comm_group(comm, &group);
  return world_ranks_of(group);
}

Ranks remote_members(MPI_Comm comm) {
  MPI_Group group;
  MPI_Comm_remote_group(comm, &group);
  return world_ranks_of(group);
}

int sum_of(const Ranks& ranks) {
  return std::accumulate(ranks.begin(), ranks.end(), 0);
}

class Constructors : public WorldWithErrors {
 protected:
  Constructors() { MPI_Comm_group(comm, &whole); }
  ~Constructors() override {
    for (MPI_Comm& each : made) {
      if (each != MPI_COMM_NULL) {
        MPI_Comm_free(&each);
      }
    }
    for (MPI_Group& each : groups) {
      MPI_Group_free(&each);
    }
    MPI_Group_free(&whole);
  }

  // The place of a new communicator, which is then made.back().
  MPI_Comm* fresh() { return &made.emplace_back(MPI_COMM_NULL); }

  template <class Predicate>
  Ranks ranks_where(Predicate holds) const {
    Ranks ranks;
    for (int each = 0; each < size; ++each) {
      if (holds(each)) {
        ranks.push_back(each);
      }
    }
    return ranks;
  }

  MPI_Group group_of(const Ranks& ranks) {
    MPI_Group_incl(whole, static_cast<int>(ranks.size()), ranks.data(), &groups.emplace_back());
    return groups.back();
  }

  // Rank 0 of each communicator gets a message on it. Received in the opposite order with wildcards, they
  // would be mixed up if two had one context.
  void expect_separate_messages() const {
    for (int index = 0; index < std::ssize(made); ++index) {
      if (rank_in(made[index]) == 0) {
        MPI_Send(&index, 1, MPI_INT, 0, 0, made[index]);
      }
    }
    for (int index = static_cast<int>(made.size()) - 1; index >= 0; --index) {
      int received = index;
      if (rank_in(made[index]) == 0) {
        MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, made[index], MPI_STATUS_IGNORE);
      }
      EXPECT_EQ(received, index);
    }
  }

  MPI_Group whole = MPI_GROUP_NULL;
  std::vector<MPI_Comm> made;
  std::vector<MPI_Group> groups;
};

TEST_F(Constructors, RangesRunEitherWayAndAreChecked) {
  MPI_Group group;
  int evens[][3] = {{0, size - 1, 2}};
  MPI_Group_range_excl(whole, 1, evens, &group);
  EXPECT_EQ(world_ranks_of(group), ranks_where([](int each) { return each % 2 == 1; }));
  int backwards[][3] = {{size - 1, 0, -1}};
  MPI_Group_range_incl(whole, 1, backwards, &group);
  const Ranks all = local_members(comm);
  EXPECT_THAT(world_ranks_of(group), ElementsAreArray(all.rbegin(), all.rend()));

  int bad[][3] = {{0, 0, 0}, {0, size, 1}, {0, 0, INT_MAX}, {0, 0, INT_MIN}};
  expect_error(MPI_Group_range_incl(whole, 1, &bad[0], &group), MPI_ERR_ARG, "ranges[0] is (0, 0, 0)");
  expect_error(MPI_Group_range_excl(whole, 1, &bad[1], &group), MPI_ERR_RANK, "but the group has");
  expect_error(MPI_Group_range_incl(whole, 2, &bad[2], &group), MPI_ERR_RANK, "rank 0 a second time");
}

TEST_F(Constructors, OnlyItsMembersTakePartInCreatingAGroupsCommunicator) {
  const Ranks odds = ranks_where([](int each) { return each % 2 == 1; });
  if (rank % 2 == 1) {
    MPI_Comm_create_group(comm, group_of(odds), 7, fresh());
    MPI_Comm_create_from_group(group_of(odds), "odds", MPI_INFO_NULL, MPI_ERRORS_RETURN, fresh());
  }
  for (MPI_Comm each : made) {
    EXPECT_EQ(local_members(each), odds);
    EXPECT_EQ(sum_over(each, rank), sum_of(odds));
  }
  // The parent's members still agree on its next child.
  MPI_Comm_dup(comm, fresh());
  EXPECT_EQ(sum_over(made.back(), 1), size);

  MPI_Comm_create_group(comm, MPI_GROUP_EMPTY, 7, fresh());
  EXPECT_EQ(made.back(), MPI_COMM_NULL);
  expect_error(MPI_Comm_create_group(comm, whole, MPI_ANY_TAG, fresh()), MPI_ERR_TAG, "tag is MPI_ANY_TAG");
}

TEST_F(Constructors, RepeatedCallsWithTheSameArgumentsGiveNewContexts) {
  for (int round = 0; round < 2; ++round) {
    MPI_Request request;
    MPI_Comm_create_group(comm, whole, 0, fresh());
    MPI_Comm_create_group(comm, group_of({rank}), 0, fresh());
    MPI_Comm_create_from_group(whole, "same", MPI_INFO_NULL, MPI_ERRORS_RETURN, fresh());
    MPI_Comm_idup(comm, fresh(), &request);
    MPI_Comm_dup(comm, fresh());
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  expect_separate_messages();
}

TEST_F(Constructors, KnownHintsAreKeptButNotInherited) {
  constexpr const char* kKey = "mpi_assert_no_any_tag";
  const auto hint_of = [](MPI_Comm asked, const char* key) {
    MPI_Info used;
    MPI_Comm_get_info(asked, &used);
    std::optional<std::string> value = value_in(used, key);
    MPI_Info_free(&used);
    return value;
  };
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, kKey, "true");
  MPI_Info_set(info, "unknown", "true");
  MPI_Comm_dup_with_info(comm, info, fresh());
  MPI_Info_free(&info);
  MPI_Comm hinted = made.back();
  MPI_Comm_set_info(hinted, MPI_INFO_NULL);
  MPI_Comm_dup(hinted, fresh());
  EXPECT_EQ(hint_of(hinted, kKey), "true");
  EXPECT_EQ(hint_of(hinted, "unknown"), std::nullopt);
  EXPECT_EQ(hint_of(made.back(), kKey), "false");
}

// Every third rank is on one side, so the sides differ in size.
class InterCommunicators : public Constructors {
 protected:
  void SetUp() override {
    if (size < 2) {
      GTEST_SKIP() << "it takes two ranks";
    }
    MPI_Comm_split(comm, is_few ? 0 : 1, 0, &side);
    ASSERT_EQ(connect(fresh()), MPI_SUCCESS);
    inter = made.back();
  }

  void TearDown() override {
    if (side != MPI_COMM_NULL) {
      MPI_Comm_free(&side);
    }
  }

  // The leaders are the last of each side.
  int connect(MPI_Comm* result) const {
    return MPI_Intercomm_create(side, size_of(side) - 1, comm, theirs.back(), 3, result);
  }

  // What this rank passes as the root, if that is the last rank of one side.
  int root_argument(bool root_is_of_the_few) const {
    if (root_is_of_the_few != is_few) {
      return static_cast<int>(theirs.size()) - 1;
    }
    return rank == ours.back() ? MPI_ROOT : MPI_PROC_NULL;
  }

  const bool is_few = rank % 3 == 0;
  const Ranks ours = ranks_where([this](int each) { return (each % 3 == 0) == is_few; });
  const Ranks theirs = ranks_where([this](int each) { return (each % 3 == 0) != is_few; });
  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
};

TEST_F(InterCommunicators, MessagesGoToRanksOfTheRemoteGroup) {
  int remote_size = 0;
  MPI_Comm_remote_size(inter, &remote_size);
  ASSERT_EQ(remote_size, std::ssize(theirs));
  EXPECT_EQ(local_members(inter), ours);
  EXPECT_EQ(remote_members(inter), theirs);
  MPI_Send(&rank, 1, MPI_INT, 0, 0, inter);
  for (int count = 0; rank_in(inter) == 0 && count < remote_size; ++count) {
    int sender = -1;
    MPI_Status status;
    MPI_Recv(&sender, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
    EXPECT_EQ(theirs.at(status.MPI_SOURCE), sender);
  }
  expect_error(MPI_Send(&rank, 1, MPI_INT, remote_size, 0, inter), MPI_ERR_RANK, "dest is");
}

TEST_F(InterCommunicators, EveryWayOfMakingOneGivesANewContext) {
  for (int round = 0; round < 2; ++round) {
    connect(fresh());
    MPI_Comm_dup(inter, fresh());
    MPI_Comm_split(inter, 0, 0, fresh());
    MPI_Comm_create(inter, group_of(ours), fresh());
    MPI_Intercomm_create_from_groups(group_of(ours), 0, group_of(theirs), 0, "sides", MPI_INFO_NULL,
                                     MPI_ERRORS_RETURN, fresh());
  }
  for (MPI_Comm each : made) {
    EXPECT_EQ(comparison(inter, each), each == inter ? MPI_IDENT : MPI_CONGRUENT);
  }
  EXPECT_EQ(comparison(inter, side), MPI_UNEQUAL);
  MPI_Intercomm_merge(inter, 0, fresh());
  MPI_Comm_dup(side, fresh());
  expect_separate_messages();
}

TEST_F(InterCommunicators, SplitPairsTheColoursThatBothSidesHave) {
  const auto reversed_part = [this](const Ranks& ranks) {
    Ranks part;
    std::copy_if(ranks.rbegin(), ranks.rend(), std::back_inserter(part),
                 [this](int each) { return each % 2 == rank % 2; });
    return part;
  };
  MPI_Comm_split(inter, rank % 2, -rank, fresh());
  ASSERT_EQ(made.back() == MPI_COMM_NULL, reversed_part(theirs).empty());
  if (made.back() != MPI_COMM_NULL) {
    EXPECT_EQ(local_members(made.back()), reversed_part(ours));
    EXPECT_EQ(remote_members(made.back()), reversed_part(theirs));
    EXPECT_EQ(sum_over(made.back(), rank), sum_of(reversed_part(theirs)));
  }
}

TEST_F(InterCommunicators, MergePutsTheHighSideLast) {
  for (const bool high : {is_few, !is_few}) {
    Ranks expected = high ? theirs : ours;
    const Ranks& last = high ? ours : theirs;
    expected.insert(expected.end(), last.begin(), last.end());
    MPI_Intercomm_merge(inter, high ? 1 : 0, fresh());
    EXPECT_EQ(local_members(made.back()), expected);
    EXPECT_EQ(sum_over(made.back(), 1), size);
  }
}

TEST_F(InterCommunicators, RootedCollectivesJoinOneRankWithTheOtherSide) {
  for (const bool root_is_of_the_few : {false, true}) {
    const int root = root_argument(root_is_of_the_few);
    const Placed<int> values = to_receive(pattern(kCounts[5], rank));
    MPI_Bcast(values.data(), kCounts[5], MPI_INT, root, inter);
    EXPECT_EQ(values.read(), pattern(kCounts[5], root >= 0 ? theirs.back() : rank));

    const Placed<int> mine = to_send<int>({rank});
    const Placed<int> sum = to_receive<int>({-1});
    const Placed<int> gathered = to_receive(Ranks(theirs.size(), -1));
    MPI_Reduce(root >= 0 ? mine.data() : nullptr, sum.data(), 1, MPI_INT, MPI_SUM, root, inter);
    MPI_Gather(root >= 0 ? mine.data() : nullptr, 1, MPI_INT, gathered.data(), 1, MPI_INT, root, inter);
    EXPECT_EQ(sum.at(0), root == MPI_ROOT ? sum_of(theirs) : -1);
    EXPECT_EQ(gathered.read(), root == MPI_ROOT ? theirs : Ranks(theirs.size(), -1));
  }
}

TEST_F(InterCommunicators, NonblockingCollectivesOverlapAndGiveTheOtherSidesData) {
  // Only one side contributes to the gather.
  const Placed<int> gathered = to_receive(Ranks(theirs.size(), -1));
  const Placed<int> mine = to_send<int>({rank});
  const Placed<int> sum = to_receive<int>({-1});
  const Placed<int> word = to_receive<int>({rank});
  MPI_Request requests[4];
  MPI_Iallgather(mine.data(), is_few ? 0 : 1, MPI_INT, gathered.data(), is_few ? 1 : 0, MPI_INT, inter,
                 &requests[0]);
  MPI_Ibcast(word.data(), 1, MPI_INT, root_argument(false), inter, &requests[1]);
  MPI_Ibarrier(inter, &requests[2]);
  MPI_Iallreduce(mine.data(), sum.data(), 1, MPI_INT, MPI_SUM, inter, &requests[3]);
  ASSERT_EQ(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  EXPECT_EQ(gathered.read(), is_few ? theirs : Ranks(theirs.size(), -1));
  EXPECT_EQ(word.at(0), is_few ? theirs.back() : rank);
  EXPECT_EQ(sum.at(0), sum_of(theirs));
}

TEST_F(InterCommunicators, MisuseIsAnErrorOnEveryRankThatWouldWait) {
  const int values[2] = {};
  int results[2] = {};
  expect_error(MPI_Allreduce(MPI_IN_PLACE, results, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER,
               "MPI_IN_PLACE");
  expect_error(MPI_Bcast(results, 1, MPI_INT, size, inter), MPI_ERR_ROOT, "the remote group has");
  expect_error(MPI_Intercomm_create(side, 0, comm, size, 0, fresh()),
               rank_in(side) == 0 ? MPI_ERR_RANK : MPI_ERR_ARG, "remote_leader is");
  expect_error(MPI_Intercomm_merge(comm, 0, fresh()), MPI_ERR_COMM, "not an inter-communicator");
  expect_error(MPI_Comm_create_group(inter, whole, 0, fresh()), MPI_ERR_COMM, "is an inter-communicator");
  EXPECT_EQ(MPI_Barrier(inter), MPI_SUCCESS);
  MPI_Barrier(comm);  // or the failure below might reach a rank that is still in that barrier
  expect_error(MPI_Allreduce(values, results, is_few ? 1 : 2, MPI_INT, MPI_SUM, inter), MPI_ERR_NOT_SAME,
               "ranks disagree");
}

using Topologies = Constructors;

TEST_F(Topologies, DimensionsAreAsCloseAsCanBe) {
  const auto dimensions = [](int nodes, Ranks given) {
    EXPECT_EQ(MPI_Dims_create(nodes, static_cast<int>(given.size()), given.data()), MPI_SUCCESS);
    return given;
  };
  EXPECT_THAT(dimensions(72, {0, 0}), ElementsAre(9, 8));
  EXPECT_THAT(dimensions(360, {0, 0, 0}), ElementsAre(10, 6, 6));
  EXPECT_THAT(dimensions(5040, {0, 0, 0}), ElementsAre(21, 16, 15));
  EXPECT_THAT(dimensions(7, {0, 0, 0}), ElementsAre(7, 1, 1));
  EXPECT_THAT(dimensions(12, {0, 2, 0}), ElementsAre(3, 2, 2));
  EXPECT_THAT(dimensions(INT_MAX, {0, 0}), ElementsAre(INT_MAX, 1));
  EXPECT_THAT(dimensions(1, {}), IsEmpty());
  int misfit[] = {0, 3};
  expect_error(MPI_Dims_create(7, 2, misfit), MPI_ERR_DIMS, "dims[1] is 3");
}

TEST_F(Topologies, AGridThatDoesNotFitGivesTheNullCommunicator) {
  const int sizes[] = {size + 1};
  const int periods[] = {0};
  MPI_Comm grid = MPI_COMM_SELF;
  expect_error(MPI_Cart_create(comm, 1, sizes, periods, 0, &grid), MPI_ERR_ARG, "ranks or more");
  EXPECT_EQ(grid, MPI_COMM_NULL);
}

#ifdef MPIX_COMM_TYPE_NEIGHBORHOOD
TEST_F(Topologies, RanksThatNameOneFolderAreNeighbours) {
  const auto neighbours = [](const char* folder) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "nbhd_common_dirname", folder);
    MPI_Comm part = MPI_COMM_NULL;
    EXPECT_EQ(MPI_Comm_split_type(MPI_COMM_SELF, MPIX_COMM_TYPE_NEIGHBORHOOD, 0, info, &part), MPI_SUCCESS);
    MPI_Info_free(&info);
    int count = 0;
    if (part != MPI_COMM_NULL) {
      MPI_Comm_size(part, &count);
      MPI_Comm_free(&part);
    }
    return count;
  };
  EXPECT_EQ(neighbours("."), 1);
  EXPECT_EQ(neighbours("/no/such/folder"), 0);
}
#endif

TEST_F(Topologies, AGridWrapsOnlyWhereItIsPeriodic) {
  const int width = std::min(size, 2);
  const int height = size / width;
  const int sizes[] = {height, width};
  const int periods[] = {1, 0};
  MPI_Cart_create(comm, 2, sizes, periods, 1, fresh());
  ASSERT_EQ(made.back() == MPI_COMM_NULL, rank >= height * width);
  if (made.back() == MPI_COMM_NULL) {
    return;
  }
  MPI_Comm original = made.back();
  MPI_Comm_dup(original, fresh());
  MPI_Comm grid = made.back();
  int found[6] = {};
  MPI_Cart_get(grid, 2, &found[0], &found[2], &found[4]);
  EXPECT_THAT(found, ElementsAre(height, width, 1, 0, rank / width, rank % width));
  MPI_Cart_shift(grid, 0, -1, &found[0], &found[1]);
  MPI_Cart_shift(grid, 1, INT_MAX, &found[2], &found[3]);
  MPI_Topo_test(grid, &found[4]);
  MPI_Topo_test(comm, &found[5]);
  const int cells = height * width;
  EXPECT_THAT(found, ElementsAre((rank + width) % cells, (rank + cells - width) % cells, MPI_PROC_NULL,
                                 MPI_PROC_NULL, MPI_CART, MPI_UNDEFINED));
  const int outside[] = {-1, width};
  expect_error(MPI_Cart_rank(grid, outside, found), MPI_ERR_ARG, "coords[1] is");
  expect_error(MPI_Cartdim_get(comm, found), MPI_ERR_TOPOLOGY, "no Cartesian topology");

  const int column[] = {1, 0};
  MPI_Cart_sub(grid, column, fresh());
  EXPECT_EQ(local_members(made.back()),
            ranks_where([&](int each) { return each < cells && each % width == rank % width; }));
}

TEST_F(Topologies, EveryKindOfGraphDescribesARing) {
  Ranks ends;
  Ranks successors;
  for (int node = 1; node <= size; ++node) {
    ends.push_back(node);
    successors.push_back(node % size);
  }
  int found[4] = {};
  MPI_Graph_create(comm, size, ends.data(), successors.data(), 0, fresh());
  MPI_Graph_neighbors_count(made.back(), rank, &found[0]);
  MPI_Graph_neighbors(made.back(), rank, 1, &found[1]);
  MPI_Graphdims_get(made.back(), &found[2], &found[3]);
  EXPECT_THAT(found, ElementsAre(1, next, size, size));

  // Rank 0 names every edge, and its weight is its destination.
  const Ranks degrees(ends.size(), 1);
  MPI_Dist_graph_create(comm, rank == 0 ? size : 0, local_members(comm).data(), degrees.data(),
                        successors.data(), rank == 0 ? successors.data() : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL,
                        0, fresh());
  MPI_Dist_graph_neighbors(made.back(), 1, &found[0], &found[1], 1, &found[2], &found[3]);
  EXPECT_THAT(found, ElementsAre(previous, rank, next, next));

  MPI_Dist_graph_create_adjacent(comm, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                 0, fresh());
  MPI_Dist_graph_neighbors_count(made.back(), &found[0], &found[1], &found[2]);
  MPI_Topo_test(made.back(), &found[3]);
  EXPECT_THAT(found, ElementsAre(1, 1, 0, MPI_DIST_GRAPH));

  successors.back() = size;
  expect_error(MPI_Graph_create(comm, size, ends.data(), successors.data(), 0, fresh()), MPI_ERR_RANK,
               "edges[");
}

}  // namespace
}  // namespace weft::test
