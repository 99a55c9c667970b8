// Opening and describing files, and all that can go wrong with them.

#include "tests/mpi_shim/file_fixture.h"

namespace weft::test {
namespace {

using FileErrors = Files;

TEST_F(FileErrors, AFullDiskIsReportedByEveryFormOfWrite) {
  MPI_File full;
  MPI_Request request;
  const int data[4] = {};
  ASSERT_EQ(MPI_File_open(comm, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &full), MPI_SUCCESS);
  expect_error(MPI_File_write(full, data, 4, MPI_INT, &status), MPI_ERR_NO_SPACE, "/dev/full");
  EXPECT_EQ(count_of(status, MPI_INT), 0);
  EXPECT_EQ(MPI_File_iwrite_at(full, 0, data, 4, MPI_INT, &request), MPI_SUCCESS);
  expect_error(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "No space left");
  EXPECT_EQ(MPI_File_iwrite_all(full, data, 4, MPI_INT, &request), MPI_SUCCESS);
  expect_error(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "No space left");
  expect_error(MPI_File_write_shared(full, data, 4, MPI_INT, &status), MPI_ERR_NO_SPACE, "No space left");
  expect_error(MPI_File_write_ordered(full, data, rank == 0 ? 4 : 0, MPI_INT, &status), MPI_ERR_NO_SPACE,
               "write");

  // Only an aggregator writes, but all must hear.
  MPI_File_set_view(full, 4 * rank, MPI_INT, make(MPI_Type_create_resized, MPI_INT, 0, 4 * size), "native",
                    MPI_INFO_NULL);
  EXPECT_EQ(MPI_File_write_all_begin(full, data, 4, MPI_INT), MPI_SUCCESS);
  expect_error(MPI_File_write_all_end(full, data, &status), MPI_ERR_NO_SPACE, "No space left");
  EXPECT_EQ(MPI_File_close(&full), MPI_SUCCESS);
}

TEST_F(FileErrors, AWriteThroughOverlappingCopiesOfTheFiletypeIsRefused) {
  const int data[4] = {};
  const MPI_Datatype pair = make(MPI_Type_contiguous, 2, MPI_INT);
  EXPECT_EQ(view(0, make(MPI_Type_create_resized, pair, 0, 4)), MPI_SUCCESS);
  expect_error(MPI_File_write_all(file, data, 4, MPI_INT, &status), MPI_ERR_IO, "overlap");
  EXPECT_THAT(contents(), testing::IsEmpty());
  expect_error(view(0, MPI_INT, MPI_INT, rank == 0 ? nullptr : "native"), MPI_ERR_ARG, "datarep");
}

TEST_F(FileErrors, AnOpenFailsInAllRanksWithItsCause) {
  MPI_File other = file;
  const auto open_as = [&](const std::string& name, int amode) {
    return MPI_File_open(comm, name.c_str(), amode, MPI_INFO_NULL, &other);
  };
  expect_error(open_as(path, kMode), MPI_ERR_FILE_EXISTS, path);
  EXPECT_EQ(other, MPI_FILE_NULL);
  expect_error(open_as(rank == size - 1 ? path + "?" : path, MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE, "?");
  expect_error(open_as(testing::TempDir(), MPI_MODE_RDONLY), MPI_ERR_BAD_FILE, "directory");
  expect_error(open_as(path, MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE, "MPI_MODE_CREATE");
  expect_error(open_as(path, 0), MPI_ERR_AMODE, "must have one of");
  if (size > 1) {
    expect_error(open_as(path, rank == 0 ? MPI_MODE_RDWR : MPI_MODE_RDONLY), MPI_ERR_NOT_SAME, "amode");
  }
  expect_error(MPI_File_delete((path + "?").c_str(), MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "delete");
}

TEST_F(FileErrors, AModeDecidesWhatMayBeDone) {
  MPI_File other;
  MPI_Offset position = 0;
  int data = 0;
  EXPECT_EQ(MPI_File_set_size(file, 12), MPI_SUCCESS);
  EXPECT_EQ(MPI_File_preallocate(file, 8), MPI_SUCCESS);
  constexpr int kAppending = MPI_MODE_RDONLY | MPI_MODE_APPEND;
  MPI_File_open(comm, ("ufs:" + path).c_str(), kAppending, MPI_INFO_NULL, &other);
  MPI_File_get_position_shared(other, &position);
  EXPECT_EQ(position, 12);
  MPI_File_get_amode(other, &data);
  EXPECT_EQ(data, kAppending);
  expect_error(MPI_File_write(other, &data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY, "MPI_MODE_RDONLY");
  MPI_File stale = other;
  MPI_File_close(&other);
  expect_error(MPI_File_sync(stale), MPI_ERR_FILE, "which was freed");

  MPI_File_open(comm, path.c_str(), MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &other);
  expect_error(MPI_File_read_shared(other, &data, 1, MPI_INT, &status), MPI_ERR_ACCESS, "MPI_MODE_WRONLY");
  expect_error(MPI_File_seek(other, 0, MPI_SEEK_SET), MPI_ERR_UNSUPPORTED_OPERATION, "MPI_MODE_SEQUENTIAL");
  MPI_File_write_ordered(other, &data, 1, MPI_INT, &status);
  MPI_File_set_view(other, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  MPI_File_get_byte_offset(other, 0, &position);
  EXPECT_EQ(position, 4 * size);
  MPI_File_close(&other);
}

TEST_F(FileErrors, OneRanksBadViewOrAccessFailsAllAndChangesNothing) {
  const int decreasing[] = {3, 0};
  const int twice[] = {1, 1};
  const auto in_last_rank = [&](MPI_Datatype bad) { return view(8, rank == size - 1 ? bad : MPI_INT); };
  expect_error(in_last_rank(make(MPI_Type_create_indexed_block, 2, 1, decreasing, MPI_INT)), MPI_ERR_IO,
               "decreasing");
  expect_error(in_last_rank(make(MPI_Type_vector, 2, 1, -1, MPI_INT)), MPI_ERR_IO, "negative");
  expect_error(in_last_rank(make(MPI_Type_create_indexed_block, 2, 1, twice, MPI_INT)), MPI_ERR_IO,
               "overlaps");
  expect_error(in_last_rank(MPI_SHORT), MPI_ERR_TYPE, "not made of etypes");
  expect_error(MPI_File_write_all(file, &rank, rank == 0 ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT,
               "count is -1");
  expect_error(MPI_File_write_at(file, -1, &rank, 1, MPI_INT, &status), MPI_ERR_ARG, "offset is -1");
  expect_error(MPI_File_write_at(file, INT64_MAX, &rank, 1, MPI_INT, &status), MPI_ERR_ARG,
               "beyond any file");
  expect_error(MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG, "outside the view");
  MPI_Offset start = -1;
  MPI_File_get_byte_offset(file, 0, &start);
  EXPECT_EQ(start, 0);
  EXPECT_THAT(positions(), testing::Pair(0, 0));
  EXPECT_THAT(contents(), testing::IsEmpty());
}

TEST_F(FileErrors, AHandlerGetsTheProgramsHandle) {
  static std::vector<std::pair<MPI_File, int>> calls;
  struct Noting {
    static void handle(MPI_File* owner, int* code, ...) { calls.emplace_back(*owner, *code); }
  };
  MPI_Errhandler handler;
  MPI_File_create_errhandler(Noting::handle, &handler);
  MPI_File_set_errhandler(file, handler);
  MPI_File_set_errhandler(MPI_FILE_NULL, handler);
  MPI_Errhandler_free(&handler);
  MPI_File_call_errhandler(file, MPI_ERR_IO);
  MPI_File_seek(file, -1, MPI_SEEK_SET);
  MPI_File_delete("", MPI_INFO_NULL);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  using testing::Pair;
  EXPECT_THAT(calls, testing::ElementsAre(Pair(file, MPI_ERR_IO), Pair(file, MPI_ERR_ARG),
                                          Pair(MPI_FILE_NULL, MPI_ERR_NO_SUCH_FILE)));
}

}  // namespace
}  // namespace weft::test
