// Data in files, against what plain writes would have put there.

#include <random>

#include "tests/mpi_shim/file_fixture.h"

namespace weft::test {
namespace {

using testing::Pair;

// The seed gives each int of the file to a rank, or to none. Small stripes make for many rounds.
TEST_F(Files, InterleavedViewsWriteOnlyTheirOwnAndReadItBack) {
  constexpr int kInts = 600;
  constexpr int kUntouched = -1;
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<int> expected(kInts, kUntouched);
    std::vector<int> own;
    for (int index = 0, owner = 0; index < kInts; ++index) {
      owner = random() % 3 == 0 ? static_cast<int>(random() % (size + seed % 2)) : owner;
      const bool has_none = size > 2 && owner == 1;
      expected[index] = owner < size && !has_none ? index : kUntouched;
      if (owner == rank && !has_none) {
        own.push_back(index);
      }
    }
    const int count = static_cast<int>(own.size());
    view(0, MPI_INT);
    MPI_File_write_at_all(file, 0, std::vector(kInts, kUntouched).data(), rank == 0 ? kInts : 0, MPI_INT,
                          &status);
    set_hint("cb_buffer_size", 70 + 333 * static_cast<int>(seed));
    set_hint("cb_nodes", 1 + static_cast<int>(seed));
    ASSERT_EQ(view(0, make(MPI_Type_create_indexed_block, count, 1, own.data(), MPI_INT)), MPI_SUCCESS);
    EXPECT_EQ(MPI_File_write_all(file, to_send(own).data(), count, MPI_INT, &status), MPI_SUCCESS);
    EXPECT_EQ(count_of(status, MPI_INT), count);
    EXPECT_EQ(contents(), expected);
    for (const auto read : {MPI_File_read_at, MPI_File_read_at_all}) {
      const Placed<int> back = room_for(own.size());
      EXPECT_EQ(read(file, 0, back.data(), count, MPI_INT, &status), MPI_SUCCESS);
      EXPECT_EQ(back.read(), own);
    }
  }
}

TEST_F(Files, StridedDataMeetsAStridedViewAndAReadStopsAtTheEnd) {
  constexpr int kCount = 501;
  MPI_Datatype every_other = make(MPI_Type_create_resized, MPI_INT, 0, 8);
  std::vector<int> spread(2 * kCount, -1);
  for (int index = 0; index < kCount; ++index) {
    spread[2 * index] = index * size + rank;
  }
  set_hint("cb_buffer_size", 1001);
  view(4 * rank, make(MPI_Type_create_resized, MPI_INT, 0, 4 * size));
  EXPECT_EQ(MPI_File_write_all(file, to_send(spread).data(), kCount, every_other, &status), MPI_SUCCESS);
  EXPECT_EQ(contents(), numbers(kCount * size));

  spread.resize(2 * (kCount + 9), -1);
  for (const auto read : {MPI_File_read_at, MPI_File_read_at_all}) {
    const Placed<int> back = to_receive(std::vector(spread.size(), -1));
    EXPECT_EQ(read(file, 0, back.data(), kCount + 9, every_other, &status), MPI_SUCCESS);
    EXPECT_EQ(count_of(status, every_other), kCount);
    EXPECT_EQ(back.read(), spread);
  }
  MPI_Offset offset = 0;
  MPI_File_seek(file, -1, MPI_SEEK_END);
  MPI_File_get_byte_offset(file, positions().first, &offset);
  EXPECT_EQ(offset, 4 * ((kCount - 1) * size + rank));
}

TEST_F(Files, NonBlockingAndSplitFormsMoveTheSameData) {
  const std::vector<int> own = numbers(4, 4 * rank);
  std::vector<int> back(4, -1);
  MPI_Request requests[4];
  view(16 * rank, MPI_INT);
  MPI_File_iwrite(file, own.data(), 1, MPI_INT, &requests[0]);
  MPI_File_iwrite_all(file, &own[1], 1, MPI_INT, &requests[1]);
  MPI_File_iwrite_at_all(file, 2, &own[2], 1, MPI_INT, &requests[2]);
  MPI_File_write_at_all_begin(file, 3, &own[3], 1, MPI_INT);
  EXPECT_EQ(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  EXPECT_EQ(MPI_File_write_at_all_end(file, &own[3], &status), MPI_SUCCESS);
  EXPECT_EQ(contents(), numbers(4 * size));

  MPI_File_seek(file, 0, MPI_SEEK_SET);
  MPI_File_iread(file, back.data(), 1, MPI_INT, &requests[0]);
  MPI_File_iread_all(file, &back[1], 1, MPI_INT, &requests[1]);
  MPI_File_iread_at(file, 2, &back[2], 1, MPI_INT, &requests[2]);
  MPI_File_iread_at_all(file, 3, &back[3], 1, MPI_INT, &requests[3]);
  EXPECT_EQ(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
  EXPECT_EQ(back, own);

  view(0, MPI_INT);
  back.assign(4, -1);
  MPI_File_read_ordered(file, back.data(), 4, MPI_INT, &status);
  EXPECT_EQ(back, own);
}

TEST_F(Files, SettingAViewRewindsBothPointers) {
  const int sizes[] = {2, 3, 2 * size};
  const int parts[] = {2, 3, 2};
  const int starts[] = {0, 0, 2 * rank};
  MPI_Datatype block = make(MPI_Type_create_subarray, 3, sizes, parts, starts, MPI_ORDER_C, MPI_INT);
  const std::vector<int> sent = pattern(12, rank);
  view(0, block);
  MPI_File_write_all(file, to_send(sent).data(), 12, MPI_INT, &status);
  MPI_File_seek_shared(file, 5, MPI_SEEK_SET);
  EXPECT_THAT(positions(), Pair(12, 5));
  view(0, block);
  EXPECT_THAT(positions(), Pair(0, 0));
  const Placed<int> back = room_for(12);
  MPI_File_read_all(file, back.data(), 12, MPI_INT, &status);
  EXPECT_EQ(back.read(), sent);
}

TEST_F(Files, AListOfSubarraysLandsAtItsOffsets) {
  const int sizes[] = {2, size + 1};
  const int parts[] = {2, 1};
  const int starts[] = {0, rank + 1};
  const int lengths[] = {1, 2};
  const int matrix = 2 * (size + 1);
  const MPI_Aint places[] = {4 * matrix, 12 * matrix};
  MPI_Datatype column = make(MPI_Type_create_subarray, 2, sizes, parts, starts, MPI_ORDER_C, MPI_INT);
  view(0, make(MPI_Type_create_hindexed, 2, lengths, places, column));
  MPI_File_write_all(file, to_send(std::vector(6, rank + 1)).data(), 6, MPI_INT, &status);
  std::vector<int> expected(5 * matrix);
  for (int index = 0; index < 5 * matrix; ++index) {
    expected[index] = index / matrix == 0 || index / matrix == 2 ? 0 : index % (size + 1);
  }
  EXPECT_EQ(contents(), expected);
}

TEST_F(Files, TheSharedPointerHandsOutEachPlaceOnce) {
  view(0, MPI_INT);
  MPI_File_write_ordered(file, to_send(numbers(rank, rank * (rank - 1) / 2)).data(), rank, MPI_INT, &status);
  const int ordered = size * (size - 1) / 2;
  EXPECT_EQ(contents(), numbers(ordered));
  MPI_Request request;
  MPI_File_write_shared(file, to_send(numbers(2, ordered + 3 * rank)).data(), 2, MPI_INT, &status);
  const Placed<int> third = to_send(numbers(1, ordered + 3 * rank + 2));
  MPI_File_iwrite_shared(file, third.data(), 1, MPI_INT, &request);
  EXPECT_EQ(MPI_Wait(&request, &status), MPI_SUCCESS);
  EXPECT_THAT(contents(), testing::UnorderedElementsAreArray(numbers(ordered + 3 * size)));
  EXPECT_THAT(positions(), Pair(0, ordered + 3 * size));

  const Placed<int> back = room_for(rank);
  MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
  MPI_File_read_ordered_begin(file, back.data(), rank, MPI_INT);
  expect_error(MPI_File_read_all_begin(file, nullptr, 0, MPI_INT), MPI_ERR_IO, "has not ended");
  EXPECT_EQ(MPI_File_read_ordered_end(file, back.data(), &status), MPI_SUCCESS);
  EXPECT_EQ(count_of(status, MPI_INT), rank);
  EXPECT_EQ(back.read(), numbers(rank, rank * (rank - 1) / 2));
  expect_error(MPI_File_read_all_end(file, nullptr, &status), MPI_ERR_IO, "no split collective read");
}

TEST_F(Files, InAtomicModeAReadSeesOneWholeWrite) {
  constexpr int kCount = 200;
  view(0, make(MPI_Type_create_resized, MPI_INT, 0, 8));
  EXPECT_EQ(MPI_File_set_atomicity(file, 1), MPI_SUCCESS);
  for (int round = 0; round < 3; ++round) {
    std::vector<int> back(kCount);
    MPI_File_write_at(file, 0, std::vector(kCount, rank).data(), kCount, MPI_INT, &status);
    MPI_File_read_at(file, 0, back.data(), kCount, MPI_INT, &status);
    EXPECT_THAT(back, testing::Each(back.front()));
  }
}

TEST_F(Files, External32ScalesTheViewAndTurnsTheBytes) {
  MPI_Datatype tile = make(MPI_Type_vector, 2, 1, size, MPI_LONG);
  const std::vector<long> sent{rank, -1 - rank};
  ASSERT_EQ(view(4 * rank, tile, MPI_LONG, "external32"), MPI_SUCCESS);
  MPI_Aint extent = 0;
  MPI_File_get_type_extent(file, tile, &extent);
  EXPECT_EQ(extent, 4 * (size + 1));
  MPI_File_write_all(file, to_send(sent).data(), 2, MPI_LONG, &status);
  EXPECT_EQ(count_of(status, MPI_LONG), 2);
  const std::vector<unsigned> words = contents<unsigned>();
  ASSERT_EQ(words.size(), 2U * size);
  EXPECT_EQ(__builtin_bswap32(words[size + rank]), static_cast<unsigned>(-1 - rank));
  const Placed<long> back = to_receive(std::vector<long>(2));
  MPI_File_read_at(file, 0, back.data(), 2, MPI_LONG, &status);
  EXPECT_EQ(back.read(), sent);
}

// Ints are shorts in the file.
template <class From, class To, bool kWrites>
int convert_ints(void* userbuf, MPI_Datatype datatype, int count, void* filebuf, MPI_Offset position,
                 void* /*state*/) {
  EXPECT_EQ(position, 0);
  std::copy_n(static_cast<From*>(kWrites ? userbuf : filebuf), count,
              static_cast<To*>(kWrites ? filebuf : userbuf));
  return datatype == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

TEST_F(Files, ARegisteredRepresentationConvertsInBothDirections) {
  const auto extent_of = [](MPI_Datatype /*datatype*/, MPI_Aint* extent, void* /*state*/) {
    *extent = sizeof(short);
    return MPI_SUCCESS;
  };
  const auto add = [&] {
    return MPI_Register_datarep("shorts", convert_ints<short, int, false>, convert_ints<int, short, true>,
                                extent_of, nullptr);
  };
  expect_error(view(0, MPI_INT, MPI_INT, "shorts"), MPI_ERR_UNSUPPORTED_DATAREP, "shorts");
  EXPECT_EQ(add(), MPI_SUCCESS);
  expect_error(add(), MPI_ERR_DUP_DATAREP, "shorts");
  view(0, MPI_INT, MPI_INT, "shorts");
  MPI_File_write_at(file, 3 * rank, to_send(numbers(3, 3 * rank)).data(), 3, MPI_INT, &status);
  EXPECT_THAT(contents<short>(), testing::ElementsAreArray(numbers(3 * size)));
  const Placed<int> back = room_for(5);
  MPI_File_read_at(file, 3 * size - 2, back.data(), 5, MPI_INT, &status);
  EXPECT_THAT(back.read(), testing::ElementsAre(3 * size - 2, 3 * size - 1, 0, 0, 0));
  expect_error(MPI_File_read_at(file, 0, back.data(), 1, MPI_UNSIGNED, &status), MPI_ERR_CONVERSION,
               "shorts");
}

}  // namespace
}  // namespace weft::test
