// Programs that run for a while, and check all that they receive.

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "tests/jobs/programs/program.h"

namespace weft::test {
namespace {

// One call of a seeded series. Its data depends on the step, so that nothing stale passes.
class Step {
 public:
  Step(MPI_Comm comm, int number)
      : comm_(comm), number_(number), random_(number), count_(1 << draw(18)), root_(draw(size_)) {}

  int run() {
    constexpr int (Step::*kCalls[])() = {&Step::shift,    &Step::allreduce, &Step::broadcast,
                                         &Step::alltoall, &Step::split,     &Step::reduce_without_blocking};
    return (this->*kCalls[draw(std::size(kCalls))])();
  }

 private:
  int draw(int bound) { return std::uniform_int_distribution(0, bound - 1)(random_); }
  int total() const { return size_ * number_ + size_ * (size_ - 1) / 2; }

  int judge(int code, int expected) const {
    require(code != MPI_SUCCESS || std::ranges::count(values_, expected) == count_);
    return code;
  }

  int shift() {
    const int source = (rank_ + size_ - root_) % size_;
    return judge(MPI_Sendrecv_replace(values_.data(), count_, MPI_INT, (rank_ + root_) % size_, 0, source, 0,
                                      comm_, MPI_STATUS_IGNORE),
                 number_ + source);
  }

  int allreduce() {
    return judge(MPI_Allreduce(MPI_IN_PLACE, values_.data(), count_, MPI_INT, MPI_SUM, comm_), total());
  }

  int broadcast() { return judge(MPI_Bcast(values_.data(), count_, MPI_INT, root_, comm_), number_ + root_); }

  int alltoall() {
    const int block = count_ / size_;
    std::vector<int> received(count_);
    const int code = MPI_Alltoall(values_.data(), block, MPI_INT, received.data(), block, MPI_INT, comm_);
    for (int index = 0; code == MPI_SUCCESS && index < block * size_; ++index) {
      require(received[index] == number_ + index / block);
    }
    return code;
  }

  int split() {
    MPI_Comm reversed = MPI_COMM_NULL;
    const int code = MPI_Comm_split(comm_, 0, -rank_, &reversed);
    if (code == MPI_SUCCESS) {
      require(rank_in(reversed) == size_ - 1 - rank_);
      MPI_Comm_free(&reversed);
    }
    return code;
  }

  int reduce_without_blocking() {
    MPI_Request request;
    const int code = MPI_Iallreduce(MPI_IN_PLACE, values_.data(), count_, MPI_INT, MPI_SUM, comm_, &request);
    return judge(code == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code, total());
  }

  MPI_Comm comm_;
  int rank_ = rank_in(comm_);
  int size_ = size_of(comm_);
  int number_;
  std::mt19937 random_;
  int count_;
  int root_;
  std::vector<int> values_ = std::vector(count_, number_ + rank_);
};

// Arguments: the first step, and how many.
void work(const Arguments& arguments) {
  start();
  say("ready");
  const int first = std::stoi(arguments.at(0));
  for (int number = first; number < first + std::stoi(arguments.at(1)); ++number) {
    Step(MPI_COMM_WORLD, number).run();
  }
  MPI_Finalize();
}

// The same, but the ranks that live repeat the steps that a death has spoiled.
void work_on(const Arguments& arguments) {
  constexpr int kStepsInARound = 8;
  start_returning_errors();
  MPI_Comm comm;
  MPIX_Comm_shrink(MPI_COMM_WORLD, &comm);
  say("ready");
  const int first = std::stoi(arguments.at(0));
  for (int round = first; round < first + std::stoi(arguments.at(1));) {
    int is_whole = 1;
    for (int number = round; number < round + kStepsInARound && is_whole == 1; ++number) {
      is_whole = Step(comm, number).run() == MPI_SUCCESS ? 1 : 0;
    }
    if (is_whole == 0) {
      MPIX_Comm_revoke(comm);
    }
    if (MPIX_Comm_agree(comm, &is_whole) == MPI_SUCCESS && is_whole == 1) {
      round += kStepsInARound;
      continue;
    }
    MPI_Comm smaller;
    require(MPIX_Comm_shrink(comm, &smaller) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    comm = smaller;
  }
  say("finished as one of " + std::to_string(size_of(comm)));
  MPI_Finalize();
}

long resident_kibibytes() {
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / 1024;
}

void use_a_communicator(int turn) {
  MPI_Comm comm;
  turn % 16 == 0 ? MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comm) : MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  if (turn % 64 == 1) {
    sum_over(comm, 1);
  } else if (turn % 64 == 2) {
    MPI_Bcast(&turn, 1, MPI_INT, 0, comm);
  }
  MPI_Comm_free(&comm);
}

void use_requests_and_a_datatype(int turn) {
  MPI_Datatype pair;
  MPI_Type_vector(2, 1, 2 + turn % 5, MPI_INT, &pair);
  MPI_Type_commit(&pair);
  const int other = size_of(MPI_COMM_WORLD) - 1 - rank_in(MPI_COMM_WORLD);
  const int sent[8] = {turn};
  int received[8] = {};
  MPI_Request requests[2];
  MPI_Irecv(received, 1, pair, other, turn, MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(sent, 1, pair, other, turn, MPI_COMM_WORLD, &requests[1]);
  MPI_Type_free(&pair);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  require(received[0] == turn);
}

// Prints by how many KiB the rank has grown after the first tenth of so many turns.
void churn(const Arguments& arguments) {
  start();
  const int turns = std::stoi(arguments.at(0));
  long warm = 0;
  for (int turn = 0; turn < turns; ++turn) {
    warm = turn == turns / 10 ? resident_kibibytes() : warm;
    use_a_communicator(turn);
    use_requests_and_a_datatype(turn);
  }
  say(std::to_string(resident_kibibytes() - warm));
  MPI_Finalize();
}

// Rank 0 reads a line between two series of steps.
void pause_at_work(const Arguments& /*arguments*/) {
  const int rank = start();
  for (int number = 0; number < 60; ++number) {
    if (char letter = 0; number == 30 && rank == 0) {
      say("ready");
      require(read(STDIN_FILENO, &letter, 1) == 1);
    }
    Step(MPI_COMM_WORLD, number).run();
  }
  MPI_Finalize();
}

}  // namespace

Programs lasting_programs() {
  return {{"work", work}, {"work-on", work_on}, {"churn", churn}, {"pause-at-work", pause_at_work}};
}

}  // namespace weft::test
