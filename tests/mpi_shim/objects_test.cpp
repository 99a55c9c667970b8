#include <cstdint>
#include <cstdlib>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

int ranks_per_node() {
  const char* transport = std::getenv("WEFT_TRANSPORT");
  if (transport != nullptr && std::string(transport) == "ucx") {
    return 1;
  }
  const char* setting = std::getenv("WEFT_RANKS_PER_NODE");
  return setting != nullptr ? std::stoi(setting) : size_of(MPI_COMM_WORLD);
}

using Communicators = World;

TEST_F(Communicators, ADuplicateHasItsOwnMessages) {
  const int sent[] = {1, 2};
  int received = 0;
  MPI_Comm copy;
  MPI_Request requests[2];
  MPI_Comm_dup(comm, &copy);
  MPI_Isend(&sent[0], 1, MPI_INT, next, 0, comm, &requests[0]);
  MPI_Isend(&sent[1], 1, MPI_INT, next, 0, copy, &requests[1]);
  MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, MPI_STATUS_IGNORE);
  EXPECT_EQ(received, 2);
  MPI_Recv(&received, 1, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT_EQ(comparison(comm, copy), MPI_CONGRUENT);
  EXPECT_EQ(comparison(copy, copy), MPI_IDENT);
  MPI_Comm_free(&copy);
  EXPECT_EQ(copy, MPI_COMM_NULL);
}

TEST_F(Communicators, SplitGroupsByColourAndOrdersByKey) {
  MPI_Comm part;
  MPI_Comm_split(comm, rank % 2, -rank, &part);
  const int members = (size + 1 - rank % 2) / 2;
  EXPECT_EQ(size_of(part), members);
  EXPECT_EQ(rank_in(part), members - 1 - rank / 2);
  EXPECT_EQ(sum_over(part, rank % 2), members * (rank % 2));
  EXPECT_EQ(comparison(comm, part), size == 1 ? MPI_CONGRUENT : MPI_UNEQUAL);
  MPI_Comm_free(&part);

  MPI_Comm_split(comm, 0, -rank, &part);
  EXPECT_EQ(comparison(comm, part), size == 1 ? MPI_CONGRUENT : MPI_SIMILAR);
  MPI_Comm_free(&part);

  MPI_Comm_split(comm, rank == 0 ? MPI_UNDEFINED : 3, 0, &part);
  ASSERT_EQ(part == MPI_COMM_NULL, rank == 0);
  if (rank != 0) {
    EXPECT_EQ(rank_in(part), rank - 1);
    MPI_Comm_free(&part);
  }
}

TEST_F(Communicators, SplitBySharedMemoryFollowsTheNodes) {
  const int per_node = ranks_per_node();
  MPI_Comm node;
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  EXPECT_EQ(rank_in(node), rank % per_node);
  EXPECT_EQ(sum_over(node, 1), std::min(per_node, size - rank / per_node * per_node));
  MPI_Comm_free(&node);
}

TEST_F(Communicators, CreateGivesOnlyTheGroupsMembersOne) {
  const int last = size - 1;
  MPI_Group whole;
  MPI_Group rest;
  MPI_Comm made;
  MPI_Comm_group(comm, &whole);
  MPI_Group_excl(whole, 1, &last, &rest);
  MPI_Comm_create(comm, rest, &made);
  MPI_Group_free(&rest);
  MPI_Group_free(&whole);
  ASSERT_EQ(made == MPI_COMM_NULL, rank == last);
  if (rank != last) {
    EXPECT_EQ(sum_over(made, 1), size - 1);
    MPI_Comm_free(&made);
  }
}

TEST_F(Communicators, CanBeMadeUsedAndFreedOverAndOver) {
  for (int round = 0; round < 600 / size; ++round) {
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    EXPECT_EQ(sum_over(copy, round), round * size);
    MPI_Comm_free(&copy);
  }
}

TEST_F(Communicators, SelfHoldsOnlyThisRank) {
  int is_inter = 1;
  MPI_Comm_test_inter(MPI_COMM_SELF, &is_inter);
  EXPECT_EQ(is_inter, 0);
  EXPECT_EQ(rank_in(MPI_COMM_SELF), 0);
  EXPECT_EQ(sum_over(MPI_COMM_SELF, rank), rank);
}

TEST_F(Communicators, NamesAreCutToTheLimitOfTheAbi) {
  char name[MPI_MAX_OBJECT_NAME];
  int length = -1;
  MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
  EXPECT_STREQ(name, "MPI_COMM_WORLD");
  MPI_Comm_get_name(comm, name, &length);
  EXPECT_EQ(length, 0);
  MPI_Comm_set_name(comm, std::string(500, 'x').c_str());
  MPI_Comm_get_name(comm, name, &length);
  EXPECT_EQ(name, std::string(MPI_MAX_OBJECT_NAME - 1, 'x'));
}

TEST_F(Communicators, PredefinedAttributesAreInTheTermsOfTheAbi) {
  EXPECT_EQ(attribute(MPI_HOST), MPI_PROC_NULL);
  EXPECT_EQ(attribute(MPI_IO), MPI_ANY_SOURCE);
  EXPECT_EQ(attribute(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
  const int tag = attribute(MPI_TAG_UB).value_or(0);
  EXPECT_GE(tag, 32767);
  MPI_Status status;
  MPI_Sendrecv_replace(nullptr, 0, MPI_INT, next, tag, previous, MPI_ANY_TAG, comm, &status);
  EXPECT_EQ(status.MPI_TAG, tag);
}

TEST_F(Communicators, InfoNamesThePathOfTheLastCollective) {
  MPI_Info before;
  MPI_Info after;
  MPI_Comm_get_info(comm, &before);
  sum_over(comm, 1);
  MPI_Comm_get_info(comm, &after);
  EXPECT_EQ(value_in(before, "weft_last_path"), "none");
  EXPECT_NE(value_in(after, "weft_last_path").value_or("none"), "none");
  MPI_Info_free(&before);
  MPI_Info_free(&after);
}

class Groups : public World {
 protected:
  Groups() { MPI_Comm_group(comm, &whole); }
  ~Groups() override { MPI_Group_free(&whole); }

  MPI_Group whole = MPI_GROUP_NULL;
};

TEST_F(Groups, SetOperationsKeepTheOrderOfTheFirst) {
  if (size < 3) {
    GTEST_SKIP() << "needs 3 ranks";
  }
  const int first_ranks[] = {2, 0};
  const int second_ranks[] = {0, 1};
  MPI_Group first;
  MPI_Group second;
  MPI_Group result;
  MPI_Group_incl(whole, 2, first_ranks, &first);
  MPI_Group_incl(whole, 2, second_ranks, &second);
  MPI_Group_union(first, second, &result);
  EXPECT_EQ(world_ranks_of(result), (std::vector{2, 0, 1}));
  MPI_Group_intersection(first, second, &result);
  EXPECT_EQ(world_ranks_of(result), std::vector{0});
  MPI_Group_difference(first, second, &result);
  EXPECT_EQ(world_ranks_of(result), std::vector{2});
  EXPECT_EQ(world_ranks_of(first), (std::vector{2, 0}));
  MPI_Group_free(&second);
}

TEST_F(Groups, NonMembersAreUndefined) {
  MPI_Group none;
  MPI_Group_difference(whole, whole, &none);
  EXPECT_EQ(none, MPI_GROUP_EMPTY);
  int result = 0;
  MPI_Group_rank(none, &result);
  EXPECT_EQ(result, MPI_UNDEFINED);
  MPI_Group_compare(none, whole, &result);
  EXPECT_EQ(result, MPI_UNEQUAL);
  const int ranks[] = {0, MPI_PROC_NULL};
  int translated[2];
  MPI_Group_translate_ranks(whole, 2, ranks, none, translated);
  EXPECT_EQ(translated[0], MPI_UNDEFINED);
  EXPECT_EQ(translated[1], MPI_PROC_NULL);
}

TEST(Info, KeepsKeysInOrderAndCopiesAreIndependent) {
  MPI_Info info;
  MPI_Info copy;
  MPI_Info_create(&info);
  MPI_Info_set(info, "colour", "red");
  MPI_Info_set(info, "shape", "round");
  MPI_Info_set(info, "colour", "green");
  MPI_Info_dup(info, &copy);
  MPI_Info_delete(info, "colour");
  EXPECT_EQ(value_in(info, "colour"), std::nullopt);
  EXPECT_EQ(value_in(copy, "colour"), "green");

  char text[MPI_MAX_INFO_KEY];
  int number = 0;
  int found = 0;
  MPI_Info_get_nkeys(copy, &number);
  EXPECT_EQ(number, 2);
  MPI_Info_get_nthkey(copy, 1, text);
  EXPECT_STREQ(text, "shape");
  MPI_Info_get(copy, "shape", 3, text, &found);
  EXPECT_STREQ(text, "rou");
  MPI_Info_get_valuelen(copy, "shape", &number, &found);
  EXPECT_EQ(number, 5);
  MPI_Info_free(&info);
  MPI_Info_free(&copy);
}

using Environment = World;

TEST_F(Environment, HandlesSurviveConversionToIntegers) {
  for (MPI_Comm each : {MPI_COMM_NULL, MPI_COMM_WORLD, MPI_COMM_SELF, comm}) {
    EXPECT_EQ(MPI_Comm_f2c(MPI_Comm_c2f(each)), each);
    EXPECT_EQ(MPI_Comm_fromint(MPI_Comm_toint(each)), each);
  }
  EXPECT_EQ(MPI_Type_f2c(MPI_Type_c2f(MPI_DOUBLE_INT)), MPI_DOUBLE_INT);
  EXPECT_EQ(MPI_Op_f2c(MPI_Op_c2f(MPI_BXOR)), MPI_BXOR);
  EXPECT_EQ(MPI_File_f2c(MPI_File_c2f(MPI_FILE_NULL)), MPI_FILE_NULL);
  EXPECT_EQ(MPI_Request_f2c(MPI_Request_c2f(MPI_REQUEST_NULL)), MPI_REQUEST_NULL);
}

TEST_F(Environment, VersionsNameWeftAndOnlyTheStandardAbiClaimsToBeIt) {
  char text[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(text, &length);
  EXPECT_THAT(std::string(text, length), testing::StartsWith("Weft "));

  int major = 0;
  int minor = 0;
  MPI_Get_version(&major, &minor);
  EXPECT_EQ(std::pair(major, minor), std::pair(MPI_VERSION, MPI_SUBVERSION));
  MPI_Aint address = 0;
  MPI_Get_address(MPI_IN_PLACE, &address);
  EXPECT_EQ(address, reinterpret_cast<MPI_Aint>(MPI_IN_PLACE));
  MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
  EXPECT_EQ(std::pair(major, minor), std::pair(1, 0));
#else
  EXPECT_EQ(std::pair(major, minor), std::pair(-1, -1));
#endif

  MPI_Info info = MPI_INFO_NULL;
  int is_set = 0;
  length = sizeof(text);
  MPI_Abi_get_info(&info);
  MPI_Info_get_string(info, "mpi_count_size", &length, text, &is_set);
  EXPECT_STREQ(text, "8");
  MPI_Info_free(&info);
}

TEST_F(Environment, ProfilingAndLargeCountFormsReachTheSameRules) {
  int value = rank;
  MPI_Count count = 0;
  MPI_Status status;
  PMPI_Sendrecv_replace_c(&value, 1, MPI_INT, next, 0, previous, 0, comm, &status);
  MPI_Get_count_c(&status, MPI_BYTE, &count);
  EXPECT_EQ(value, previous);
  EXPECT_EQ(count, 4);
}

TEST_F(Environment, AllocatedMemoryIsAlignedAndUsable) {
  int* memory = nullptr;
  MPI_Alloc_mem(sizeof(int), MPI_INFO_NULL, &memory);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory) % 64, 0U);
  MPI_Allreduce(&rank, memory, 1, MPI_INT, MPI_MAX, comm);
  EXPECT_EQ(*memory, size - 1);
  MPI_Free_mem(memory);
}

TEST_F(Environment, TheClockAdvancesAndTheProcessorHasAName) {
  const double start = MPI_Wtime();
  char name[MPI_MAX_PROCESSOR_NAME];
  int length = 0;
  MPI_Get_processor_name(name, &length);
  EXPECT_GT(length, 0);
  EXPECT_GT(MPI_Wtick(), 0);
  EXPECT_GE(MPI_Wtime(), start);
}

}  // namespace
}  // namespace weft::test
