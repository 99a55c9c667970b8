// Ranks whose collective calls differ, legally or not.

#include <unistd.h>

#include <numeric>

#include "tests/jobs/programs/program.h"

namespace weft::test {
namespace {

int call(const std::string& name, int count, MPI_Comm comm) {
  std::vector<int> input(static_cast<std::size_t>(count + 1) * size_of(comm), 1);
  std::vector<int> output(input.size());
  int* in = input.data();
  int* out = output.data();
  if (name == "sum" || name == "longer-sum") {
    return MPI_Allreduce(in, out, count + (name == "sum" ? 0 : 1), MPI_INT, MPI_SUM, comm);
  }
  if (name == "max") {
    return MPI_Allreduce(in, out, count, MPI_INT, MPI_MAX, comm);
  }
  if (name == "float-sum") {
    return MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, comm);
  }
  if (name == "bcast" || name == "longer-bcast") {
    return MPI_Bcast(in, count + (name == "bcast" ? 0 : 1), MPI_INT, 0, comm);
  }
  if (name == "bcast-from-1") {
    return MPI_Bcast(in, count, MPI_INT, 1, comm);
  }
  if (name == "reduce" || name == "reduce-to-1") {
    return MPI_Reduce(in, out, count, MPI_INT, MPI_SUM, name == "reduce" ? 0 : 1, comm);
  }
  if (name == "gather") {
    return MPI_Gather(in, count, MPI_INT, out, count, MPI_INT, 0, comm);
  }
  if (name == "alltoall") {
    return MPI_Alltoall(in, count, MPI_INT, out, count, MPI_INT, comm);
  }
  if (name == "ibarrier") {
    MPI_Request request;
    MPI_Ibarrier(comm, &request);
    return MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  if (name == "split") {
    MPI_Comm part;
    return MPI_Comm_split(comm, 0, 0, &part);
  }
  require(name == "barrier");
  return MPI_Barrier(comm);
}

// Arguments: the call of rank 1, that of the others, the count, and how many good calls come before.
void disagree(const Arguments& arguments) {
  const int rank = start();
  for (int earlier = 0; earlier < std::stoi(arguments.at(3)); ++earlier) {
    call(earlier % 2 == 0 ? "sum" : "bcast", earlier, MPI_COMM_WORLD);
  }
  call(arguments.at(rank == 1 ? 0 : 1), std::stoi(arguments.at(2)), MPI_COMM_WORLD);
  MPI_Finalize();
}

void survive_disagreement(const Arguments& /*arguments*/) {
  const int rank = start_returning_errors();
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  say(text_of(call(rank == 1 ? "max" : "sum", 4, copy)));
  require(MPI_Barrier(copy) != MPI_SUCCESS);
  MPI_Comm_free(&copy);
  require(sum_over(MPI_COMM_WORLD, 1) == size_of(MPI_COMM_WORLD));
  MPI_Finalize();
}

// Each rank is its own root. Rank 0 has freed the communicator before rank 1 begins.
void disagree_unseen(const Arguments& /*arguments*/) {
  const int rank = start();
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPI_Barrier(copy);
  const auto poll_for = [](double seconds) {
    for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end; usleep(100)) {
      MPI_Iprobe(0, 0, MPI_COMM_SELF, std::vector{0}.data(), MPI_STATUS_IGNORE);
    }
  };
  poll_for(rank == 1 ? 0.8 : 0);
  call(rank == 1 ? "bcast-from-1" : "bcast", 1, copy);
  poll_for(rank == 0 ? 0.4 : 0);
  MPI_Comm_free(&copy);
  MPI_Finalize();
}

void add_integers(void* in, void* inout, int* count, MPI_Datatype* /*datatype*/) {
  for (int index = 0; index < *count; ++index) {
    static_cast<int*>(inout)[index] += static_cast<int*>(in)[index];
  }
}

void differ_in_types(int rank, int size) {
  MPI_Datatype every_other;
  MPI_Type_vector(4, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  const bool is_odd = rank % 2 == 1;
  std::vector<int> values(8, rank);
  std::vector<int> all(8 * static_cast<std::size_t>(size));
  MPI_Bcast(values.data(), is_odd ? 1 : 4, is_odd ? every_other : MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(values.data(), is_odd ? 16 : 4, is_odd ? MPI_PACKED : MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Bcast(values.data(), 0, is_odd ? MPI_DOUBLE : every_other, 0, MPI_COMM_WORLD);
  MPI_Allgather(values.data(), is_odd ? 1 : 4, is_odd ? every_other : MPI_INT, all.data(), 4, MPI_INT,
                MPI_COMM_WORLD);
  require(values[0] == 0);
  MPI_Type_free(&every_other);
}

void differ_in_arguments(int rank, int size) {
  std::vector<int> counts(size);
  std::vector<int> places(size);
  std::iota(counts.begin(), counts.end(), 0);
  std::exclusive_scan(counts.begin(), counts.end(), places.begin(), 0);
  std::vector<int> own(size, rank);
  std::vector<int> all(static_cast<std::size_t>(size) * size);
  MPI_Gatherv(own.data(), rank, MPI_INT, all.data(), counts.data(), places.data(), MPI_INT, 0,
              MPI_COMM_WORLD);
  MPI_Gather(rank == 0 ? MPI_IN_PLACE : own.data(), rank == 0 ? 77 : 1, MPI_INT, all.data(),
             rank == 0 ? 1 : 55, rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);

  // The handles of one operation differ among the ranks.
  std::vector<MPI_Op> operations(rank + 1);
  for (MPI_Op& operation : operations) {
    MPI_Op_create(add_integers, 1, &operation);
  }
  int count = 1;
  MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, operations.back(), MPI_COMM_WORLD);
  require(count == size);
  for (MPI_Op& operation : operations) {
    MPI_Op_free(&operation);
  }
}

void differ_in_order(int rank) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  int value = 1;
  MPI_Request requests[2];
  for (const int turn : {rank % 2, 1 - rank % 2}) {
    if (turn == 0) {
      MPI_Ibarrier(copy, &requests[0]);
    } else {
      MPI_Ibcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD, &requests[1]);
    }
  }
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

  MPI_Barrier_init(copy, MPI_INFO_NULL, &requests[0]);
  MPI_Bcast_init(&value, 1, MPI_INT, 0, copy, MPI_INFO_NULL, &requests[1]);
  MPI_Start(&requests[rank % 2]);
  MPI_Start(&requests[1 - rank % 2]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  MPI_Comm_free(&copy);

  // The root runs far ahead, and then waits long enough for the ranks to compare what they have.
  for (int count = 0; count < 100; ++count) {
    usleep(rank != 0 && count % 50 == 10 ? 250'000 : 0);
    call("bcast", count, MPI_COMM_WORLD);
  }
}

void differ_legally(const Arguments& /*arguments*/) {
  const int rank = start();
  differ_in_types(rank, size_of(MPI_COMM_WORLD));
  differ_in_arguments(rank, size_of(MPI_COMM_WORLD));
  differ_in_order(rank);
  MPI_Finalize();
}

}  // namespace

Programs disagreeing_programs() {
  return {{"disagree", disagree},
          {"disagree-unseen", disagree_unseen},
          {"survive-disagreement", survive_disagreement},
          {"differ-legally", differ_legally}};
}

}  // namespace weft::test
