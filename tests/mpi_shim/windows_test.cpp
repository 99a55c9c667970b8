#include <cstdint>
#include <utility>

#include "tests/mpi_shim/window_fixture.h"

namespace weft::test {
namespace {

using testing::Each;
using testing::ElementsAre;

class Windows : public WorldWithErrors {
 protected:
  Windows() { MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node); }
  ~Windows() override { MPI_Comm_free(&node); }

  template <class T>
  static T* attribute(MPI_Win win, int keyval) {
    T* value = nullptr;
    int is_set = 0;
    MPI_Win_get_attr(win, keyval, &value, &is_set);
    return is_set != 0 ? value : nullptr;
  }

  static std::string hint_of(MPI_Win win, const char* key) {
    char value[MPI_MAX_INFO_VAL] = "";
    int capacity = sizeof(value);
    int is_set = 0;
    MPI_Info info = MPI_INFO_NULL;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &capacity, value, &is_set);
    MPI_Info_free(&info);
    return value;
  }

  static std::span<int> memory_of(MPI_Win win, int owner) {
    int* base = nullptr;
    MPI_Aint size_bytes = -1;
    int unit_bytes = 0;
    EXPECT_EQ(MPI_Win_shared_query(win, owner, &size_bytes, &unit_bytes, &base), MPI_SUCCESS);
    EXPECT_EQ(unit_bytes, sizeof(int));
    return {base, size_bytes / sizeof(int)};
  }

  static void on_error(MPI_Win* win, int* code, ...) { calls.emplace_back(*win, *code); }

  static inline std::vector<std::pair<MPI_Win, int>> calls;  // of the callbacks
  MPI_Comm node = MPI_COMM_NULL;
  int data[4] = {1, 2, 3, 4};
  int fetched[4] = {};
};

TEST_F(Windows, EachFlavourDescribesItself) {
  for (const int flavour :
       {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC}) {
    const IntWindow win(flavour, rank + 1, node);
    const bool is_dynamic = flavour == MPI_WIN_FLAVOR_DYNAMIC;
    EXPECT_EQ(attribute<int>(win, MPI_WIN_BASE), is_dynamic ? nullptr : win.values.data());
    EXPECT_EQ(*attribute<MPI_Aint>(win, MPI_WIN_SIZE), is_dynamic ? 0 : win.values.size_bytes());
    EXPECT_EQ(*attribute<int>(win, MPI_WIN_DISP_UNIT), is_dynamic ? 1 : sizeof(int));
    EXPECT_EQ(*attribute<int>(win, MPI_WIN_CREATE_FLAVOR), flavour);
    EXPECT_EQ(*attribute<int>(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
  }
}

TEST_F(Windows, OneOutlivesItsCommunicatorAndKeepsANameAndHints) {
  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(comm, 0, -rank, &reversed);
  const IntWindow win(MPI_WIN_FLAVOR_CREATE, 1, reversed);
  MPI_Comm_free(&reversed);
  MPI_Win_fence(0, win);
  MPI_Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, win);
  MPI_Win_fence(0, win);
  EXPECT_EQ(win.contents()[0], size - 1 - rank);

  MPI_Group group = MPI_GROUP_NULL;
  int rank_there = -1;
  MPI_Win_get_group(win, &group);
  MPI_Group_rank(group, &rank_there);
  MPI_Group_free(&group);
  EXPECT_EQ(rank_there, size - 1 - rank);

  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Win_set_name(win, "halo");
  MPI_Win_get_name(win, name, &length);
  EXPECT_EQ(std::string(name, length), "halo");

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "no_locks", "true");
  MPI_Info_set(info, "unheard_of", "true");
  EXPECT_EQ(hint_of(win, "no_locks"), "false");
  MPI_Win_set_info(win, info);
  MPI_Info_free(&info);
  EXPECT_EQ(hint_of(win, "no_locks"), "true");
  EXPECT_EQ(hint_of(win, "unheard_of"), "");
}

TEST_F(Windows, SharedMemoryIsContiguousAndTakesLoadsAndStores) {
  const int here = rank_in(node);
  const int ranks = size_of(node);
  const IntWindow win(MPI_WIN_FLAVOR_SHARED, here, node);
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  std::fill(win.values.begin(), win.values.end(), here);
  MPI_Win_sync(win);
  MPI_Barrier(node);
  MPI_Win_sync(win);
  const int* expected_start = memory_of(win, MPI_PROC_NULL).data();
  for (int owner = 1; owner < ranks; ++owner) {
    const std::span<int> memory = memory_of(win, owner);
    EXPECT_EQ(memory.data(), std::exchange(expected_start, memory.data() + memory.size()));
    EXPECT_EQ(std::vector(memory.begin(), memory.end()), std::vector(owner, owner));
  }
  MPI_Win_unlock_all(win);

  if (ranks < size) {
    MPI_Win refused = MPI_WIN_NULL;
    void* base = nullptr;
    expect_error(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, comm, &base, &refused), MPI_ERR_RMA_SHARED,
                 "share memory");
  }
}

TEST_F(Windows, AQueryOfNoRankMeansTheFirstWithMemoryEvenOutOfReach) {
  const IntWindow win(MPI_WIN_FLAVOR_CREATE, rank + 1, comm);
  EXPECT_EQ(memory_of(win, MPI_PROC_NULL).size(), memory_of(win, 0).size());
}

TEST_F(Windows, AnEmptyPartOfNoncontiguousMemoryHasNoAddress) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "alloc_shared_noncontig", "true");
  MPI_Win win = MPI_WIN_NULL;
  void* base = nullptr;
  MPI_Win_allocate_shared(rank_in(node) == 0 ? 0 : sizeof(int), sizeof(int), info, node, &base, &win);
  for (int owner = 0; owner < size_of(node); ++owner) {
    EXPECT_EQ(memory_of(win, owner).data() == nullptr, owner == 0);
  }
  MPI_Win_free(&win);
  MPI_Info_free(&info);
}

TEST_F(Windows, CallbacksGetTheProgramsHandle) {
  calls.clear();
  const auto on_delete = [](MPI_Win win, int, void* value, void*) {
    calls.emplace_back(win, *static_cast<int*>(value));
    return int{MPI_SUCCESS};
  };
  MPI_Win win = MPI_WIN_NULL;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  int keyval = MPI_KEYVAL_INVALID;
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Win_get_errhandler(win, &handler);
  EXPECT_EQ(handler, MPI_ERRORS_ARE_FATAL);
  MPI_Win_create_errhandler(on_error, &handler);
  MPI_Win_set_errhandler(win, handler);
  MPI_Errhandler_free(&handler);
  MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, &keyval, nullptr);
  MPI_Win_set_attr(win, keyval, &data[0]);
  MPI_Win_delete_attr(win, keyval);
  MPI_Win_set_attr(win, keyval, &data[1]);
  EXPECT_EQ(attribute<int>(win, keyval), &data[1]);
  MPI_Win_free_keyval(&keyval);

  MPI_Win handle = win;
  MPI_Win_set_attr(win, MPI_WIN_BASE, data);
  MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
  MPI_Win_lock_all(0, win);
  MPI_Win_free(&win);  // refused, and so deletes nothing
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  const auto call = [&](int value) { return std::pair(handle, value); };
  EXPECT_THAT(calls, ElementsAre(call(data[0]), call(MPI_ERR_KEYVAL), call(MPI_ERR_OTHER),
                                 call(MPI_ERR_RMA_SYNC), call(data[1])));
  EXPECT_EQ(win, MPI_WIN_NULL);
  expect_error(MPI_Win_sync(handle), MPI_ERR_WIN, "was freed");
}

TEST_F(Windows, OneRanksBadArgumentFailsTheCreationInAll) {
  MPI_Win win = MPI_WIN_NULL;
  void* base = nullptr;
  const bool is_culprit = rank == size - 1;
  expect_error(MPI_Win_create(data, is_culprit ? -4 : 4, 1, MPI_INFO_NULL, comm, &win),
               is_culprit ? MPI_ERR_SIZE : MPI_ERR_ARG, "size is -4");
  expect_error(MPI_Win_create(nullptr, 4, 1, MPI_INFO_NULL, comm, &win), MPI_ERR_BASE, "base is a null");
  expect_error(MPI_Win_allocate(4, 0, MPI_INFO_NULL, comm, &base, &win), MPI_ERR_DISP, "disp_unit is 0");
  expect_error(MPI_Win_allocate(4, 1, MPI_INFO_NULL, comm, nullptr, &win), MPI_ERR_ARG, "baseptr is a null");
  expect_error(MPI_Win_allocate(INT64_MAX, 1, MPI_INFO_NULL, comm, &base, &win), MPI_ERR_NO_MEM,
               std::to_string(INT64_MAX));
  EXPECT_EQ(win, MPI_WIN_NULL);
}

TEST_F(Windows, ABadAccessIsNamedAndTouchesNothing) {
  const IntWindow win(MPI_WIN_FLAVOR_ALLOCATE, 4, comm);
  MPI_Datatype stepping_back = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, -2, MPI_INT, &stepping_back);
  MPI_Win_fence(0, win);
  expect_error(MPI_Put(data, 2, MPI_INT, next, 1, 1, stepping_back, win), MPI_ERR_TYPE, "target_datatype");
  MPI_Type_commit(&stepping_back);
  expect_error(MPI_Put(data, 2, MPI_INT, next, 1, 1, stepping_back, win), MPI_ERR_RMA_RANGE, "bytes -4..-1");
  expect_error(MPI_Put(data, 2, MPI_INT, next, 3, 2, MPI_INT, win), MPI_ERR_RMA_RANGE, "bytes 12..19");
  expect_error(MPI_Get(data, 1, MPI_INT, next, INT64_MAX / 2, 1, MPI_INT, win), MPI_ERR_RMA_RANGE, "outside");
  expect_error(MPI_Put(data, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_DISP, "target_disp is -1");
  expect_error(MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, win), MPI_ERR_RANK,
               "MPI_Put: target_rank is " + std::to_string(size));
  expect_error(MPI_Put(data, 1, MPI_INT, next, 0, -1, MPI_INT, win), MPI_ERR_COUNT, "target_count is -1");
  expect_error(MPI_Put(nullptr, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_BUFFER,
               "origin_addr is a null");
  expect_error(MPI_Put(data, 2, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_TRUNCATE, "origin has 8 bytes");
  expect_error(MPI_Get(data, 1, MPI_INT, next, 0, 2, MPI_INT, win), MPI_ERR_TRUNCATE, "target has 8 bytes");

  expect_error(MPI_Accumulate(data, 1, MPI_INT, next, 0, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP,
               "MPI_NO_OP");
  expect_error(MPI_Accumulate(data, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BOR, win), MPI_ERR_OP,
               "MPI_FLOAT");
  expect_error(MPI_Accumulate(data, 1, MPI_INT, next, 0, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE,
               "origin_datatype is made of MPI_INT, but target_datatype of MPI_FLOAT");
  expect_error(MPI_Fetch_and_op(data, fetched, MPI_INT, next, 0, MPI_Op_fromint(0x1234567), win), MPI_ERR_OP,
               "not a predefined operation");
  expect_error(MPI_Fetch_and_op(data, fetched, stepping_back, next, 2, MPI_SUM, win), MPI_ERR_TYPE,
               "derived");
  expect_error(MPI_Compare_and_swap(data, data, fetched, MPI_FLOAT, next, 0, win), MPI_ERR_TYPE, "MPI_FLOAT");
  expect_error(MPI_Compare_and_swap(data, nullptr, fetched, MPI_INT, next, 0, win), MPI_ERR_BUFFER,
               "compare_addr is a null");
  expect_error(MPI_Win_attach(win, data, sizeof(data)), MPI_ERR_RMA_FLAVOR, "MPI_Win_create_dynamic");
  MPI_Type_free(&stepping_back);
  EXPECT_EQ(MPI_Win_fence(0, win), MPI_SUCCESS);
  EXPECT_THAT(win.contents(), Each(0));
}

TEST_F(Windows, WrongSynchronisationIsRefusedAndChangesNothing) {
  const IntWindow win(MPI_WIN_FLAVOR_CREATE, 1, comm);
  const auto put = [&](int target) { return MPI_Put(data, 1, MPI_INT, target, 0, 1, MPI_INT, win); };
  const int without_an_epoch[] = {put(next),
                                  MPI_Win_unlock(next, win),
                                  MPI_Win_unlock_all(win),
                                  MPI_Win_flush(next, win),
                                  MPI_Win_flush_local_all(win),
                                  MPI_Win_complete(win),
                                  MPI_Win_wait(win),
                                  MPI_Win_test(win, fetched)};
  EXPECT_THAT(without_an_epoch, Each(MPI_ERR_RMA_SYNC));
  expect_error(MPI_Win_lock(77, next, 0, win), MPI_ERR_LOCKTYPE, "lock_type is 77");
  expect_error(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK, "rank is " + std::to_string(size));
  expect_error(MPI_Win_lock_all(MPI_MODE_NOPUT, win), MPI_ERR_ASSERT, "only MPI_MODE_NOCHECK");
  expect_error(MPI_Win_fence(1 << 20, win), MPI_ERR_ASSERT, "assertion is 1048576");

  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  const int under_a_lock[] = {MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_Win_lock_all(0, win),
                              MPI_Win_fence(0, win), MPI_Win_start(MPI_GROUP_EMPTY, 0, win)};
  EXPECT_THAT(under_a_lock, Each(MPI_ERR_RMA_SYNC));
  EXPECT_EQ(MPI_Win_unlock(next, win), MPI_SUCCESS);

  MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
  expect_error(put(next), MPI_ERR_RMA_SYNC, "rank " + std::to_string(next));
  EXPECT_EQ(MPI_Win_complete(win), MPI_SUCCESS);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  EXPECT_EQ(put(next), MPI_ERR_RMA_SYNC);
  EXPECT_EQ(win.contents()[0], 0);

  if (size > 1) {
    const IntWindow alone(MPI_WIN_FLAVOR_CREATE, 1, MPI_COMM_SELF);
    expect_error(MPI_Win_post(GroupOfOne(comm, next), 0, alone), MPI_ERR_GROUP, "is not in win");
  }
}

TEST_F(Windows, DetachedMemoryIsOutOfReach) {
  const IntWindow win(MPI_WIN_FLAVOR_DYNAMIC, 4, comm);
  expect_error(MPI_Win_attach(win, &win.values[3], 4), MPI_ERR_RMA_ATTACH, "overlap");
  expect_error(MPI_Win_detach(win, &win.values[1]), MPI_ERR_RMA_ATTACH, "nothing is attached");
  EXPECT_EQ(MPI_Win_detach(win, win.values.data()), MPI_SUCCESS);
  MPI_Barrier(comm);

  // Another rank alone knows what it has attached, so its refusal comes with the completion.
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_lock_all(0, win);
  const int started = MPI_Rget(fetched, 1, MPI_INT, next, win.at(next), 1, MPI_INT, win, &request);
  expect_error(size == 1 ? started : MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE, "attached");
  const int put = MPI_Put(data, 1, MPI_INT, next, win.at(next), 1, MPI_INT, win);
  const int unlocked = MPI_Win_unlock_all(win);
  expect_error(size == 1 ? put : unlocked, MPI_ERR_RMA_RANGE, "attached");
  MPI_Barrier(comm);
  EXPECT_THAT(win.contents(), Each(0));
}

}  // namespace
}  // namespace weft::test
