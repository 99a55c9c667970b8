#pragma once

#include <span>
#include <vector>

#include "tests/mpi_shim/world.h"

namespace weft::test {

// A window of zeroed ints whose errors return. Its displacement unit is an int, unless it is dynamic. Memory
// that MPI does not allocate is in receive_memory(). The tests keep an origin's buffers in send_memory().
class IntWindow {
 public:
  IntWindow(int flavour, int count, MPI_Comm comm) : starts_(size_of(comm)) {
    const MPI_Aint size_bytes = count * MPI_Aint{sizeof(int)};
    int* base = nullptr;
    if (flavour == MPI_WIN_FLAVOR_ALLOCATE) {
      MPI_Win_allocate(size_bytes, sizeof(int), MPI_INFO_NULL, comm, &base, &handle);
    } else if (flavour == MPI_WIN_FLAVOR_SHARED) {
      MPI_Win_allocate_shared(size_bytes, sizeof(int), MPI_INFO_NULL, comm, &base, &handle);
    } else {
      base = storage_.emplace(room_for(count)).data();
      if (flavour == MPI_WIN_FLAVOR_CREATE) {
        MPI_Win_create(base, size_bytes, sizeof(int), MPI_INFO_NULL, comm, &handle);
      } else {
        attach_dynamically(size_bytes, comm);
      }
    }
    values = std::span(base, count);
    if (!storage_) {
      std::fill(values.begin(), values.end(), 0);
    }
    MPI_Win_set_errhandler(handle, MPI_ERRORS_RETURN);
    MPI_Barrier(comm);
  }
  IntWindow(const IntWindow&) = delete;
  IntWindow& operator=(const IntWindow&) = delete;
  ~IntWindow() { EXPECT_EQ(MPI_Win_free(&handle), MPI_SUCCESS); }

  operator MPI_Win() const { return handle; }
  // The displacement of an element.
  MPI_Aint at(int rank, int index = 0) const { return starts_[rank] + index * step_; }
  std::vector<int> contents() const {
    return storage_ ? storage_->read() : std::vector(values.begin(), values.end());
  }

  MPI_Win handle = MPI_WIN_NULL;
  std::span<int> values;

 private:
  void attach_dynamically(MPI_Aint size_bytes, MPI_Comm comm) {
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle);
    MPI_Win_attach(handle, storage_->data(), size_bytes);
    MPI_Aint start = 0;
    MPI_Get_address(storage_->data(), &start);
    MPI_Allgather(&start, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, comm);
    step_ = sizeof(int);
  }

  std::optional<Placed<int>> storage_;
  std::vector<MPI_Aint> starts_;
  MPI_Aint step_ = 1;
};

// The group of one rank of `comm`.
class GroupOfOne {
 public:
  GroupOfOne(MPI_Comm comm, int rank) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &rank, &group_);
    MPI_Group_free(&all);
  }
  GroupOfOne(const GroupOfOne&) = delete;
  GroupOfOne& operator=(const GroupOfOne&) = delete;
  ~GroupOfOne() { MPI_Group_free(&group_); }

  operator MPI_Group() const { return group_; }

 private:
  MPI_Group group_ = MPI_GROUP_NULL;
};

}  // namespace weft::test
