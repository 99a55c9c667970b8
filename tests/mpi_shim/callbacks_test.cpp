// Attributes, error handlers and error codes of the program's own.

#include <functional>
#include <utility>

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

using testing::ElementsAre;

// An attribute's value is its name.
class Caching : public WorldWithErrors {
 protected:
  ~Caching() override {
    for (int& key : keys) {
      MPI_Comm_free_keyval(&key);
    }
  }

  int make_key(MPI_Comm_copy_attr_function* copy = MPI_COMM_NULL_COPY_FN) {
    MPI_Comm_create_keyval(copy, note_deletion, &keys.emplace_back(), this);
    return keys.back();
  }

  static int set(MPI_Comm owner, int key, const char* name) {
    return MPI_Comm_set_attr(owner, key, const_cast<char*>(name));
  }

  static std::string get(MPI_Comm owner, int key) {
    const char* name = nullptr;
    int found = 0;
    EXPECT_EQ(MPI_Comm_get_attr(owner, key, &name, &found), MPI_SUCCESS);
    return found != 0 ? name : "unset";
  }

  static int note_deletion(MPI_Comm owner, int /*key*/, void* value, void* state) {
    auto& test = *static_cast<Caching*>(state);
    test.deleted.emplace_back(static_cast<const char*>(value));
    return test.on_delete(owner, test.deleted.back());
  }

  static int copy_as_told(MPI_Comm owner, int /*key*/, void* state, void* /*value*/, void* copy, int* flag) {
    const auto& test = *static_cast<Caching*>(state);
    EXPECT_EQ(owner, test.original);
    *static_cast<const char**>(copy) = "copied";
    *flag = 1;
    return test.copy_outcome;
  }

  static MPI_Comm duplicate(MPI_Comm parent) {
    MPI_Comm copy = MPI_COMM_NULL;
    EXPECT_EQ(MPI_Comm_dup(parent, &copy), MPI_SUCCESS);
    return copy;
  }

  MPI_Comm original = duplicate(comm);
  std::vector<int> keys;
  std::vector<std::string> deleted;
  std::function<int(MPI_Comm, std::string)> on_delete = [](auto, const auto&) { return MPI_SUCCESS; };
  int copy_outcome = MPI_SUCCESS;
};

TEST_F(Caching, CopyCallbacksDecideWhatADuplicateGets) {
  set(original, make_key(), "dropped");
  set(original, make_key(MPI_COMM_DUP_FN), "shared");
  set(original, make_key(copy_as_told), "own");
  MPI_Comm copy = duplicate(original);
  EXPECT_THAT((std::vector{get(copy, keys[0]), get(copy, keys[1]), get(copy, keys[2])}),
              ElementsAre("unset", "shared", "copied"));
  MPI_Comm_free(&copy);
  EXPECT_THAT(deleted, ElementsAre("copied", "shared"));

  deleted.clear();
  copy_outcome = MPI_ERR_QUOTA;
  copy = comm;
  expect_error(MPI_Comm_dup(original, &copy), MPI_ERR_QUOTA, "the copy callback");
  EXPECT_EQ(copy, MPI_COMM_NULL);
  EXPECT_THAT(deleted, ElementsAre("shared"));
  MPI_Comm_free(&original);
}

TEST_F(Caching, ADeleteCallbackMayDeleteAnyAttributeAndEachGoesOnce) {
  for (const char* name : {"A", "B", "C", "D"}) {
    set(original, make_key(), name);
  }
  on_delete = [this, held = original](MPI_Comm owner, const std::string& name) {
    EXPECT_EQ(owner, held);
    for (int index = 0; name == "B" && index < 3; ++index) {
      EXPECT_EQ(MPI_Comm_delete_attr(owner, keys[index]), MPI_SUCCESS);
    }
    return MPI_Barrier(owner);
  };
  MPI_Comm_delete_attr(original, keys[1]);
  set(original, keys[3], "E");
  MPI_Comm_free(&original);
  EXPECT_THAT(deleted, ElementsAre("B", "A", "C", "D", "E"));
}

TEST_F(Caching, AnAttributeSurvivesAFailedDeletionAndTheFreeingOfItsKey) {
  const int key = make_key();
  set(original, key, "kept");
  on_delete = [](auto, const auto&) { return -12345; };
  expect_error(set(original, key, "new"), MPI_ERR_OTHER, "MPI_Comm_set_attr: the delete callback");
  expect_error(MPI_Comm_free(&original), MPI_ERR_OTHER, "MPI_Comm_free: the delete callback");
  MPI_Comm_free_keyval(keys.data());
  EXPECT_THAT(std::exchange(keys, {}), ElementsAre(MPI_KEYVAL_INVALID));
  EXPECT_EQ(get(original, key), "kept");
  EXPECT_EQ(get(comm, key), "unset");
  on_delete = [](auto, const auto&) { return MPI_SUCCESS; };
  EXPECT_EQ(MPI_Comm_free(&original), MPI_SUCCESS);
  EXPECT_THAT(deleted, ElementsAre("kept", "kept", "kept"));
  expect_error(set(comm, key, "late"), MPI_ERR_KEYVAL, "which was freed");
}

TEST_F(Caching, AKeyServesOnlyItsOwnKindOfObject) {
  int key = MPI_KEYVAL_INVALID;
  expect_error(set(original, key, ""), MPI_ERR_KEYVAL, "keyval is MPI_KEYVAL_INVALID");
  expect_error(set(original, MPI_TAG_UB, ""), MPI_ERR_KEYVAL, "keyval is MPI_TAG_UB");
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, nullptr);
  expect_error(set(original, key, ""), MPI_ERR_KEYVAL, "made for a datatype");
  expect_error(MPI_Win_free_keyval(&key), MPI_ERR_KEYVAL, "not for a window");
  EXPECT_EQ(MPI_Type_free_keyval(&key), MPI_SUCCESS);
  MPI_Comm_free(&original);
}

class Handlers : public WorldWithErrors {
 protected:
  using Call = std::pair<MPI_Comm, int>;

  Handlers() {
    calls.clear();
    MPI_Comm_create_errhandler(note, &handler);
  }

  static void note(MPI_Comm* owner, int* code, ...) { calls.emplace_back(*owner, *code); }
  static void ignore(MPI_Win* /*owner*/, int* /*code*/, ...) {}

  static inline std::vector<Call> calls;
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
};

TEST_F(Handlers, GetTheCallersOwnHandleAndLiveWhileInUse) {
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
  MPI_Errhandler stale = handler;
  MPI_Errhandler_free(&handler);
  MPI_Comm child;
  MPI_Comm_split(comm, 0, 0, &child);
  EXPECT_EQ(MPI_Send(&rank, 1, MPI_INT, size, 0, child), MPI_ERR_RANK);
  EXPECT_EQ(MPI_Comm_call_errhandler(comm, MPI_ERR_TAG), MPI_SUCCESS);
  EXPECT_EQ(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
  EXPECT_THAT(calls, ElementsAre(Call(child, MPI_ERR_RANK), Call(comm, MPI_ERR_TAG),
                                 Call(MPI_COMM_SELF, MPI_ERR_COMM)));

  MPI_Comm_get_errhandler(child, &handler);
  EXPECT_EQ(handler, stale);
  EXPECT_EQ(MPI_Errhandler_free(&handler), MPI_SUCCESS);
  EXPECT_THAT(error_text(MPI_Errhandler_free(&stale)), testing::HasSubstr("which was freed"));
  MPI_Comm_free(&child);
}

TEST_F(Handlers, ARequestsErrorGoesToThatOfItsCommunicator) {
  const int sent[2] = {};
  int received = 0;
  MPI_Request request;
  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  MPI_Irecv(&received, 1, MPI_INT, rank, 0, comm, &request);
  MPI_Send(sent, 2, MPI_INT, rank, 0, comm);
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
  EXPECT_THAT(calls, ElementsAre(Call(comm, MPI_ERR_TRUNCATE)));
}

TEST_F(Handlers, OneForWindowsDoesNotServeACommunicator) {
  MPI_Errhandler_free(&handler);
  MPI_Win_create_errhandler(ignore, &handler);
  expect_error(MPI_Comm_set_errhandler(comm, handler), MPI_ERR_ARG, "made for a window");
  MPI_Errhandler_free(&handler);
}

TEST_F(Handlers, AddedCodesHaveAClassAndAStringUntilTheyAreRemoved) {
  int added_class = 0;
  int code = 0;
  MPI_Add_error_class(&added_class);
  MPI_Add_error_code(added_class, &code);
  EXPECT_GT(added_class, MPI_ERR_LASTCODE);
  EXPECT_EQ(attribute(MPI_LASTUSEDCODE), added_class);
  EXPECT_EQ(error_text(code), "");
  MPI_Add_error_string(code, "out of tea");
  expect_error(code, added_class, "out of tea");
  expect_error(MPI_Add_error_string(MPI_ERR_TAG, ""), MPI_ERR_ARG, "MPI_ERR_TAG, which is predefined");
  expect_error(MPI_Remove_error_class(added_class), MPI_ERR_ARG, "still has 1 codes");
  expect_error(MPI_Remove_error_code(code), MPI_ERR_ARG, "string has not been removed");

  MPI_Comm_set_errhandler(comm, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_call_errhandler(comm, code);
  EXPECT_THAT(calls, ElementsAre(Call(comm, code)));

  EXPECT_EQ(MPI_Remove_error_string(code), MPI_SUCCESS);
  EXPECT_EQ(MPI_Remove_error_code(code), MPI_SUCCESS);
  EXPECT_EQ(MPI_Remove_error_class(added_class), MPI_SUCCESS);
  expect_error(MPI_Error_class(code, &added_class), MPI_ERR_ARG, "which was removed");
  EXPECT_EQ(attribute(MPI_LASTUSEDCODE), MPI_ERR_LASTCODE);
}

using Launch = World;

TEST_F(Launch, IsDescribedByInfoAndAttributes) {
  EXPECT_GE(attribute(MPI_UNIVERSE_SIZE), size);
  EXPECT_EQ(value_in(MPI_INFO_ENV, "maxprocs"), std::to_string(size));
  EXPECT_THAT(value_in(MPI_INFO_ENV, "command").value_or(""), testing::HasSubstr("mpi_suite"));
  std::string words[] = {"ocean", "-x", "7"};
  char* arguments[] = {words[0].data(), words[1].data(), words[2].data()};
  MPI_Info info;
  MPI_Info_create_env(3, arguments, &info);
  EXPECT_EQ(value_in(info, "command"), "ocean");
  EXPECT_EQ(value_in(info, "argv"), "-x 7");
  EXPECT_EQ(value_in(info, "maxprocs"), std::to_string(size));
  MPI_Info_free(&info);
}

}  // namespace
}  // namespace weft::test
