#pragma once

#include <unistd.h>

#include <fstream>
#include <numeric>

#include "tests/mpi_shim/world.h"

namespace weft::test {

// Each test has a file of its own, open in all ranks.
class Files : public WorldWithErrors {
 protected:
  Files() {
    int id = getpid();
    MPI_Bcast(&id, 1, MPI_INT, 0, comm);
    path = testing::TempDir() + "weft file " + std::to_string(id);
    EXPECT_EQ(MPI_File_open(comm, path.c_str(), kMode, MPI_INFO_NULL, &file), MPI_SUCCESS);
  }
  ~Files() override {
    EXPECT_EQ(MPI_File_close(&file), MPI_SUCCESS);
    EXPECT_NE(access(path.c_str(), F_OK), 0);
    MPI_Barrier(comm);
    for (MPI_Datatype& type : types_) {
      MPI_Type_free(&type);
    }
  }

  // Calls a constructor, and commits what it makes.
  template <class Constructor, class... Arguments>
  MPI_Datatype make(Constructor constructor, Arguments... arguments) {
    EXPECT_EQ(constructor(arguments..., &types_.emplace_back()), MPI_SUCCESS);
    MPI_Type_commit(&types_.back());
    return types_.back();
  }

  int view(MPI_Offset start, MPI_Datatype filetype, MPI_Datatype etype = MPI_INT,
           const char* datarep = "native") const {
    return MPI_File_set_view(file, start, etype, filetype, datarep, MPI_INFO_NULL);
  }

  void set_hint(const char* key, int value) const {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, std::to_string(value).c_str());
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
  }

  // Collective, and not through MPI.
  template <class T = int>
  std::vector<T> contents() const {
    MPI_Barrier(comm);
    std::ifstream stream(path, std::ios::binary | std::ios::ate);
    std::vector<T> values(static_cast<std::size_t>(stream.tellg()) / sizeof(T));
    stream.seekg(0).read(reinterpret_cast<char*>(values.data()),
                         static_cast<std::streamsize>(values.size() * sizeof(T)));
    MPI_Barrier(comm);
    return values;
  }

  static std::vector<int> numbers(int count, int first = 0) {
    std::vector<int> values(static_cast<std::size_t>(count));
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  std::pair<MPI_Offset, MPI_Offset> positions() const {
    std::pair<MPI_Offset, MPI_Offset> own_and_shared{-1, -1};
    MPI_File_get_position(file, &own_and_shared.first);
    MPI_File_get_position_shared(file, &own_and_shared.second);
    MPI_Barrier(comm);
    return own_and_shared;
  }

  static constexpr int kMode = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
  std::string path;
  MPI_File file = MPI_FILE_NULL;
  MPI_Status status{};

 private:
  std::vector<MPI_Datatype> types_;
};

}  // namespace weft::test
