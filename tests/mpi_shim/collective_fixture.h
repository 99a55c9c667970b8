#pragma once

#include "tests/mpi_shim/world.h"

namespace weft::test {

enum class Style { kBlocking, kNonblocking, kPersistent };

// Runs each test through the three forms of its calls.
class Collectives : public World, public testing::WithParamInterface<Style> {
 protected:
  template <class Blocking, class Nonblocking, class Persistent, class... Arguments>
  void call_on(MPI_Comm members, Blocking blocking, Nonblocking nonblocking, Persistent persistent,
               Arguments... arguments) {
    if (GetParam() == Style::kBlocking) {
      blocking(arguments..., members);
      return;
    }
    MPI_Request request;
    if (GetParam() == Style::kNonblocking) {
      nonblocking(arguments..., members, &request);
    } else {
      persistent(arguments..., members, MPI_INFO_NULL, &request);
      MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL) {
      MPI_Request_free(&request);
    }
  }

  template <class... Arguments>
  void call(Arguments... arguments) {
    call_on(comm, arguments...);
  }

  // Of the patterns of the first `ranks` ranks.
  static std::vector<int> sum_of_patterns(int count, int ranks) {
    std::vector<int> sums = pattern(count, 0);
    for (int& sum : sums) {
      sum = sum * ranks + 1000 * ranks * (ranks - 1) / 2;
    }
    return sums;
  }
  std::vector<int> sum_of_patterns(int count) const { return sum_of_patterns(count, size); }

  std::vector<int> all_patterns(int count) const {
    std::vector<int> all;
    for (int owner = 0; owner < size; ++owner) {
      const std::vector<int> block = pattern(count, owner);
      all.insert(all.end(), block.begin(), block.end());
    }
    return all;
  }

  std::vector<int> only_my_block(int count) const {
    std::vector<int> all(count * size);
    std::copy_n(pattern(count, rank).begin(), count, all.begin() + count * rank);
    return all;
  }

  // The whole stays about as large, however many ranks there are.
  int block_count(int count) const { return count < 2000 ? count : count / size; }
};

}  // namespace weft::test
