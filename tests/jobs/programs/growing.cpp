// Jobs that spawn others, or connect with them.

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "tests/jobs/programs/program.h"

namespace weft::test {
namespace {

// Every kind of traffic, between two groups and in their union. Returns the size of that.
int exercise(MPI_Comm inter, bool is_second) {
  int remote_size = 0;
  MPI_Comm_remote_size(inter, &remote_size);
  require(sum_over(inter, 1) == remote_size);
  MPI_Comm all;
  MPI_Intercomm_merge(inter, is_second ? 1 : 0, &all);
  const int rank = rank_in(all);
  const int size = size_of(all);
  require(rank == rank_in(inter) + (is_second ? remote_size : 0));

  std::vector<int> values(kLargeCount, rank);
  MPI_Sendrecv_replace(values.data(), kLargeCount, MPI_INT, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                       all, MPI_STATUS_IGNORE);
  require(values.back() == (rank + size - 1) % size);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kLargeCount, MPI_INT, MPI_SUM, all);
  require(values.back() == size * (size - 1) / 2);

  int* counter = nullptr;
  MPI_Win window;
  MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, all, static_cast<void*>(&counter), &window);
  *counter = 0;
  MPI_Win_fence(0, window);
  for (int target = 0; target < size; ++target) {
    MPI_Accumulate(&rank, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  require(*counter == values.back());
  MPI_Win_free(&window);
  MPI_Comm_free(&all);
  return size;
}

std::vector<char*> vector_of(Arguments& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

MPI_Comm spawn_self(int count, Arguments arguments, MPI_Info info = MPI_INFO_NULL) {
  MPI_Comm children;
  std::vector<int> codes(count, -1);
  const int root = size_of(MPI_COMM_WORLD) - 1;
  require(MPI_Comm_spawn(own_path().c_str(), vector_of(arguments).data(), count, info, root, MPI_COMM_WORLD,
                         &children, codes.data()) == MPI_SUCCESS);
  require(codes == std::vector(codes.size(), int{MPI_SUCCESS}));
  return children;
}

MPI_Comm find_parent() {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  return parent;
}

// Each argument is the size of one more generation.
void spawn(const Arguments& arguments) {
  const int rank = start();
  if (MPI_Comm parent = find_parent(); parent != MPI_COMM_NULL) {
    exercise(parent, true);
    MPI_Comm_disconnect(&parent);
    require(find_parent() == MPI_COMM_NULL);
  }
  if (!arguments.empty()) {
    Arguments later = arguments;
    later.front() = "spawn";
    MPI_Comm children = spawn_self(std::stoi(arguments.front()), later);
    const int size = exercise(children, false);
    MPI_Comm_disconnect(&children);
    if (rank == 0) {
      say("together " + std::to_string(size));
    }
  }
  MPI_Finalize();
}

void show_self(const Arguments& arguments) {
  const int rank = start();
  int* number = nullptr;
  int is_set = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, static_cast<void*>(&number), &is_set);
  char host[256] = {};
  gethostname(host, sizeof(host) - 1);
  std::string line = std::to_string(rank) + '|' + std::to_string(*number) + '|' + host + '|';
  line += std::filesystem::current_path();
  for (const std::string& argument : arguments) {
    line += '|' + argument;
  }
  say(line);
  MPI_Barrier(find_parent());
  MPI_Finalize();
}

// Arguments: a hint and its value.
void spawn_two_programs(const Arguments& arguments) {
  start();
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, arguments.at(0).c_str(), arguments.at(1).c_str());
  Arguments commands(2, own_path());
  Arguments first{"show-self", ":", "-n", "$(true) 'a b'", ""};
  Arguments second{"show-self"};
  std::vector<std::vector<char*>> lists{vector_of(first), vector_of(second)};
  char** vectors[] = {lists[0].data(), lists[1].data()};
  const int counts[] = {1, 2};
  const MPI_Info infos[] = {arguments.at(0) == "wdir" ? MPI_INFO_NULL : info, info};
  MPI_Comm children;
  MPI_Comm_spawn_multiple(2, vector_of(commands).data(), vectors, counts, infos, 0, MPI_COMM_WORLD, &children,
                          MPI_ERRCODES_IGNORE);
  MPI_Info_free(&info);
  MPI_Barrier(children);
  MPI_Finalize();
}

void spawn_in_vain(const Arguments& arguments) {
  start_returning_errors();
  MPI_Comm children;
  const int code = MPI_Comm_spawn(arguments.at(0).c_str(), MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                  &children, MPI_ERRCODES_IGNORE);
  require(class_of(code) == MPI_ERR_SPAWN && children == MPI_COMM_NULL);
  say(text_of(code));
  require(sum_over(MPI_COMM_WORLD, 1) == size_of(MPI_COMM_WORLD));
  MPI_Finalize();
}

// Arguments: "parent" or "child", and how its rank 1 ends.
void fail_in_family(const Arguments& arguments) {
  const int rank = start();
  const bool is_child = find_parent() != MPI_COMM_NULL;
  MPI_Comm others =
      is_child ? find_parent() : spawn_self(2, {"fail-in-family", arguments.at(0), arguments.at(1)});
  sum_over(others, 1);
  if (rank == 1 && arguments.at(0) == (is_child ? "child" : "parent")) {
    arguments.at(1) == "abort" ? MPI_Abort(MPI_COMM_WORLD, 7) : std::raise(SIGKILL);
  }
  sum_over(others, 1);
  MPI_Finalize();
}

// The survivors spawn a rank in place of a dead one.
void replace_a_rank(const Arguments& /*arguments*/) {
  const int rank = start_returning_errors();
  MPI_Comm inter = find_parent();
  const bool is_spare = inter != MPI_COMM_NULL;
  if (!is_spare) {
    int flag = 1;
    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    if (rank == 0) {
      std::raise(SIGKILL);
    }
    require(MPI_Barrier(MPI_COMM_WORLD) != MPI_SUCCESS);
    MPI_Comm living;
    MPIX_Comm_shrink(MPI_COMM_WORLD, &living);
    Arguments words{"replace-a-rank"};
    MPI_Comm_spawn(own_path().c_str(), vector_of(words).data(), 1, MPI_INFO_NULL, 0, living, &inter,
                   MPI_ERRCODES_IGNORE);
  }
  say("together " + std::to_string(exercise(inter, is_spare)));
  MPI_Finalize();
}

// Arguments: how many jobs it serves in turn, and the name that it publishes.
void serve(const Arguments& arguments) {
  const int rank = start();
  char port[MPI_MAX_PORT_NAME] = {};
  if (rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(arguments.at(1).c_str(), MPI_INFO_NULL, port);
    say(port);
  }
  for (int turn = 0; turn < std::stoi(arguments.at(0)); ++turn) {
    MPI_Comm clients;
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
    exercise(clients, false);
    MPI_Comm_disconnect(&clients);
  }
  if (rank == 0) {
    MPI_Unpublish_name(arguments.at(1).c_str(), MPI_INFO_NULL, port);
    MPI_Close_port(port);
  }
  MPI_Finalize();
}

// Arguments: "port" or "name", and that.
void connect(const Arguments& arguments) {
  const int rank = start();
  char port[MPI_MAX_PORT_NAME] = {};
  if (arguments.at(0) == "name") {
    MPI_Lookup_name(arguments.at(1).c_str(), MPI_INFO_NULL, port);
  }
  MPI_Comm server;
  MPI_Comm_connect(arguments.at(0) == "name" ? port : arguments.at(1).c_str(), MPI_INFO_NULL, 0,
                   MPI_COMM_WORLD, &server);
  const int size = exercise(server, true);
  MPI_Comm_disconnect(&server);
  if (rank == 0) {
    say("together " + std::to_string(size));
  }
  MPI_Finalize();
}

// Arguments: the socket's number, and "first" or "second".
void join_over_socket(const Arguments& arguments) {
  start();
  MPI_Comm other;
  MPI_Comm_join(std::stoi(arguments.at(0)), &other);
  say("together " + std::to_string(exercise(other, arguments.at(1) == "second")));
  MPI_Comm_disconnect(&other);
  MPI_Finalize();
}

}  // namespace

Programs growing_programs() {
  return {{"spawn", spawn},
          {"show-self", show_self},
          {"spawn-two-programs", spawn_two_programs},
          {"spawn-in-vain", spawn_in_vain},
          {"fail-in-family", fail_in_family},
          {"replace-a-rank", replace_a_rank},
          {"serve", serve},
          {"connect", connect},
          {"join-over-socket", join_over_socket}};
}

}  // namespace weft::test
