// MPI_T.

#include "tests/mpi_shim/world.h"

namespace weft::test {
namespace {

class Tools : public World {
 protected:
  Tools() { MPI_T_init_thread(MPI_THREAD_SINGLE, &count); }
  ~Tools() override {
    MPI_T_finalize();
    EXPECT_EQ(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
  }

  int count = 0;
  int index = -1;
};

TEST_F(Tools, ASettingIsAControlVariable) {
  ASSERT_EQ(MPI_T_cvar_get_index("WEFT_DETERMINISTIC", &index), MPI_SUCCESS);
  char name[5];
  int name_length = sizeof name;
  int scope = 0;
  MPI_Datatype datatype;
  MPI_T_enum choices;
  MPI_T_cvar_get_info(index, name, &name_length, nullptr, &datatype, &choices, nullptr, nullptr, nullptr,
                      &scope);
  EXPECT_STREQ(name, "WEFT");
  EXPECT_EQ(datatype, MPI_INT);
  EXPECT_EQ(scope, MPI_T_SCOPE_ALL_EQ);

  MPI_T_cvar_handle handle;
  int value = -1;
  MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count);
  EXPECT_EQ(MPI_T_cvar_read(handle, &value), MPI_SUCCESS);
  MPI_T_enum_get_item(choices, value, &value, name, &name_length);
  EXPECT_STREQ(name, "off");
  EXPECT_EQ(MPI_T_cvar_write(handle, &value), MPI_T_ERR_CVAR_SET_NEVER);
  MPI_T_cvar_handle stale = handle;
  MPI_T_cvar_handle_free(&handle);
  EXPECT_EQ(MPI_T_cvar_read(stale, &value), MPI_T_ERR_INVALID_HANDLE);
  EXPECT_EQ(MPI_T_cvar_get_index("WEFT_NOTHING", &index), MPI_T_ERR_INVALID_NAME);
  EXPECT_EQ(MPI_T_cvar_handle_alloc(-1, nullptr, &handle, &count), MPI_T_ERR_INVALID_INDEX);
  EXPECT_EQ(MPI_T_cvar_get_num(nullptr), MPI_T_ERR_INVALID);
}

TEST_F(Tools, TheCategoriesHoldAllVariables) {
  int variables = 0;
  int listed[2] = {-1, -1};
  MPI_T_pvar_get_num(&variables);
  MPI_T_category_get_index("weft_counters", &index);
  MPI_T_category_get_info(index, nullptr, nullptr, nullptr, nullptr, nullptr, &count, nullptr);
  EXPECT_EQ(count, variables);
  MPI_T_category_get_pvars(index, 2, listed);
  EXPECT_THAT(listed, testing::ElementsAre(0, 1));
  EXPECT_EQ(MPI_T_event_get_index("any", &index), MPI_T_ERR_INVALID_NAME);
}

}  // namespace
}  // namespace weft::test
