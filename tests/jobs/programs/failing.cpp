// Jobs in which a rank dies, aborts or is stuck.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "tests/jobs/programs/program.h"

namespace weft::test {
namespace {

void die_if(bool condition) {
  if (condition) {
    std::raise(SIGKILL);
  }
}

int receive_from(int source, MPI_Comm comm = MPI_COMM_WORLD) {
  int value = 0;
  return MPI_Recv(&value, 1, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);
}

// The argument says when and how rank 1 ends.
void die(const Arguments& arguments) {
  const std::string& how = arguments.at(0);
  const char* launchers_rank = std::getenv("PMI_RANK");
  die_if(how == "before-init" && launchers_rank != nullptr && std::string(launchers_rank) == "1");
  const bool is_victim = start() == 1;
  die_if(is_victim && how == "after-init");
  sum_over(MPI_COMM_WORLD, 1);
  die_if(is_victim && how == "amid");
  if (is_victim && how == "abort") {
    MPI_Abort(MPI_COMM_WORLD, 7);
  }
  if (is_victim && how == "behind-a-child" && fork() != 0) {
    std::raise(SIGKILL);
  } else if (is_victim && how == "behind-a-child") {
    sleep_for_ever();
  }
  sum_over(MPI_COMM_WORLD, 1);
  die_if(is_victim && how == "before-finalize");
  MPI_Finalize();
}

// Each of the others prints its error. Most have never talked to the dead rank.
void hear_of_death(const Arguments& arguments) {
  const int rank = start_returning_errors();
  const int victim = size_of(MPI_COMM_WORLD) - 1;
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  MPIX_Comm_agree(copy, std::vector{1}.data());
  die_if(rank == victim);
  const std::string& call = arguments.at(0);
  int code = MPI_SUCCESS;
  while (call == "poll" && code == MPI_SUCCESS) {
    code = MPI_Iprobe(victim, 0, MPI_COMM_WORLD, std::vector{0}.data(), MPI_STATUS_IGNORE);
  }
  if (call != "poll") {
    code = call == "barrier" ? MPI_Barrier(MPI_COMM_WORLD)
                             : receive_from(call == "any-source" ? MPI_ANY_SOURCE : victim);
  }
  require(class_of(code) == MPIX_ERR_PROC_FAILED);
  say(text_of(code));
  MPI_Finalize();
}

std::vector<int> failed_ranks(MPI_Comm comm) {
  MPI_Group failed;
  MPI_Group all;
  int count = 0;
  MPIX_Comm_get_failed(comm, &failed);
  MPI_Comm_group(comm, &all);
  MPI_Group_size(failed, &count);
  std::vector<int> ranks(count);
  for (int index = 0; index < count; ++index) {
    MPI_Group_translate_ranks(failed, 1, &index, all, &ranks[index]);
  }
  MPI_Group_free(&failed);
  MPI_Group_free(&all);
  return ranks;
}

// Rank 0 dies in each round. Only rank 1 needs it; the others wait for rank 1, and need the revocation.
void shrink_in_rounds(const Arguments& arguments) {
  start_returning_errors();
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int round = 0; round < std::stoi(arguments.at(0)); ++round) {
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    int flag = 1;
    MPIX_Comm_agree(comm, &flag);
    die_if(rank == 0);
    if (rank == 1) {
      require(class_of(receive_from(0, comm)) == MPIX_ERR_PROC_FAILED);
      MPIX_Comm_revoke(comm);
    } else {
      require(class_of(receive_from(1, comm)) == MPIX_ERR_REVOKED);
    }
    require(MPIX_Comm_is_revoked(comm, &flag) == MPI_SUCCESS && flag == 1);
    require(class_of(MPI_Barrier(comm)) == MPIX_ERR_REVOKED);

    flag = rank == 1 ? 0b110 : 0b011;
    require(class_of(MPIX_Comm_agree(comm, &flag)) == MPIX_ERR_PROC_FAILED && flag == 0b010);
    require(failed_ranks(comm) == std::vector{0});
    int acknowledged = 0;
    MPIX_Comm_ack_failed(comm, size, &acknowledged);
    require(acknowledged == 1 && MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS);

    MPI_Comm smaller;
    require(MPIX_Comm_shrink(comm, &smaller) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    comm = smaller;
    require(rank_in(comm) == rank - 1 && sum_over(comm, 1) == size - 1);
  }
  say("one of " + std::to_string(size_of(comm)));
  MPI_Finalize();
}

void revoke_and_leave(const Arguments& /*arguments*/) {
  const int rank = start_returning_errors();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    MPIX_Comm_revoke(MPI_COMM_WORLD);
  } else {
    require(class_of(receive_from(1)) == MPIX_ERR_REVOKED);
  }
  MPI_Finalize();
}

int need_rank_0(const std::string& call, MPI_Comm comm) {
  MPI_Comm made;
  if (call == "send") {
    return MPI_Ssend(nullptr, 0, MPI_INT, 0, 0, comm);
  }
  if (call == "window") {
    MPI_Win window;
    return MPI_Win_create(nullptr, 0, 1, MPI_INFO_NULL, comm, &window);
  }
  if (call == "intercomm") {
    return MPI_Intercomm_create(MPI_COMM_SELF, 0, comm, 0, 0, &made);
  }
  MPI_Group all;
  MPI_Comm_group(comm, &all);
  const int code = MPI_Comm_create_group(comm, all, 0, &made);
  MPI_Group_free(&all);
  return code;
}

// Rank 0 has freed the communicator, rank 1 makes a call that needs it, and rank 2 revokes.
void revoke_what_is_freed(const Arguments& arguments) {
  const int rank = start_returning_errors();
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == 1) {
    require(class_of(need_rank_0(arguments.at(0), copy)) == MPIX_ERR_REVOKED);
  } else if (rank == 2) {
    usleep(100'000);
    MPIX_Comm_revoke(copy);
  }
  MPI_Comm_free(&copy);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}

// Of 6 ranks, all die that ranks 0 and 3 have had lifelines with.
void revoke_between_islands(const Arguments& /*arguments*/) {
  const int rank = start_returning_errors();
  MPI_Comm comm = MPI_COMM_WORLD;
  for (const int victim : {1, 2, 4, 5}) {
    die_if(rank == victim);
    MPIX_Comm_shrink(comm, &comm);
  }
  MPIX_Comm_agree(comm, std::vector{1}.data());
  if (rank == 0) {
    MPIX_Comm_revoke(comm);
  } else {
    require(class_of(receive_from(0, comm)) == MPIX_ERR_REVOKED);
  }
  MPIX_Comm_agree(comm, std::vector{1}.data());
  say("one of " + std::to_string(size_of(comm)));
  MPI_Finalize();
}

// A manager goes on with the worker that is left.
void outlive_a_worker(const Arguments& /*arguments*/) {
  const int rank = start_returning_errors();
  int value = rank;
  MPIX_Comm_agree(MPI_COMM_WORLD, std::vector{1}.data());
  die_if(rank == 1);
  if (rank == 2) {
    receive_from(0);
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
    require(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPIX_ERR_PROC_FAILED_PENDING);
    MPIX_Comm_failure_ack(MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    require(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    say("answer " + std::to_string(value));
  }
  MPI_Finalize();
}

// The argument says how the job is stuck.
void get_stuck(const Arguments& arguments) {
  const std::string& how = arguments.at(0);
  const int rank = start();
  sum_over(MPI_COMM_WORLD, 1);
  say("ready");
  if (how == "cycle" && rank < 3) {
    receive_from((rank + 1) % 3);
  } else if (how == "straggler" && rank == 2) {
    sleep_for_ever();
  } else if (how == "stopped" && rank == 2) {
    std::raise(SIGSTOP);
  }
  sum_over(MPI_COMM_WORLD, 1);
  MPI_Finalize();
}

rlim_t mapped_bytes() {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<rlim_t>(getpagesize());
}

void limit(const std::string& resource, rlim_t spare) {
  const int next_descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
  close(next_descriptor);
  const rlim_t most = spare + (resource == "memory" ? mapped_bytes() : static_cast<rlim_t>(next_descriptor));
  const rlimit limits{most, most};
  require(setrlimit(resource == "memory" ? RLIMIT_AS : RLIMIT_NOFILE, &limits) == 0);
}

// Arguments: memory or descriptors, how much of it rank 1 has to spare, and from when.
void run_short(const Arguments& arguments) {
  const char* launchers_rank = std::getenv("PMI_RANK");
  const bool is_short = launchers_rank != nullptr && std::string(launchers_rank) == "1";
  std::vector<int> values(kLargeCount, 1);
  std::vector<int> others(kLargeCount);
  if (is_short && arguments.at(2) == "before-init") {
    limit(arguments.at(0), std::stoul(arguments.at(1)));
  }
  start();
  if (is_short && arguments.at(2) == "after-init") {
    limit(arguments.at(0), std::stoul(arguments.at(1)));
  }
  const int size = size_of(MPI_COMM_WORLD);
  MPI_Alltoall(values.data(), kLargeCount / size, MPI_INT, others.data(), kLargeCount / size, MPI_INT,
               MPI_COMM_WORLD);
  MPI_Allreduce(values.data(), others.data(), kLargeCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  require(others.back() == size);
  MPI_Win window;
  void* base = nullptr;
  MPI_Win_allocate(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_free(&window);
  MPI_Finalize();
}

}  // namespace

Programs failing_programs() {
  return {{"die", die},
          {"hear-of-death", hear_of_death},
          {"shrink-in-rounds", shrink_in_rounds},
          {"revoke-and-leave", revoke_and_leave},
          {"revoke-what-is-freed", revoke_what_is_freed},
          {"revoke-between-islands", revoke_between_islands},
          {"outlive-a-worker", outlive_a_worker},
          {"get-stuck", get_stuck},
          {"run-short", run_short}};
}

}  // namespace weft::test
