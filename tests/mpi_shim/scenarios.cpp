// Whole MPI programs, which job_test.cpp starts and judges by their output and exit code.
//
// usage: mpi_scenarios NAME [ARGUMENT...]

#include <mpi.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

using Arguments = std::vector<std::string>;

constexpr int kLargeCount = 1 << 18;  // too large to be sent eagerly

int start() {
  int rank = -1;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void print_sum(int rank) {
  int sum = rank + 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::printf("sum %d\n", sum);
    std::fflush(stdout);
  }
}

void sum(const Arguments& /*arguments*/) {
  print_sum(start());
  MPI_Finalize();
}

// For the calls whose failure comes when their request is completed.
MPI_Request request_for_rank_1(const std::string& call, int* data) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (call == "bsend") {
    MPI_Comm_attach_buffer(MPI_COMM_WORLD, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, kLargeCount, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Comm_iflush_buffer(MPI_COMM_WORLD, &request);
  } else if (call == "isendrecv") {
    MPI_Isendrecv_replace(data, kLargeCount, MPI_INT, 1, 0, 1, 0, MPI_COMM_WORLD, &request);
  } else if (call == "persistent") {
    MPI_Recv_init(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request);
  } else if (call == "partitioned") {
    MPI_Precv_init(data, 4, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
  } else {
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
  }
  return request;
}

int wait_for_rank_1(const std::string& call) {
  std::vector<int> values(kLargeCount);
  int* data = values.data();
  if (call == "recv") {
    return MPI_Recv(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (call == "probe") {
    return MPI_Probe(1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (call == "mprobe") {
    MPI_Message message;
    return MPI_Mprobe(1, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
  }
  if (call == "ssend") {
    return MPI_Ssend(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  }
  if (call == "sendrecv") {
    return MPI_Sendrecv_replace(data, kLargeCount, MPI_INT, 1, 0, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  if (call == "barrier") {
    return MPI_Barrier(MPI_COMM_WORLD);
  }
  if (call == "allreduce") {
    return MPI_Allreduce(MPI_IN_PLACE, data, kLargeCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  if (call == "waitall") {  // the first request would never complete by itself
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[1]);
    const int code = MPI_Waitall(2, requests, statuses);
    MPI_Send(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    return code == MPI_ERR_IN_STATUS && statuses[0].MPI_ERROR == MPI_ERR_PENDING ? statuses[1].MPI_ERROR
                                                                                 : code;
  }
  int index = 0;
  MPI_Request request = request_for_rank_1(call, data);
  return call == "waitany" ? MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE)
                           : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int wait_in_window(const std::string& call, MPI_Win win) {
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  if (call == "win_fence") {
    return MPI_Win_fence(0, win);
  }
  if (call == "win_free") {
    return MPI_Win_free(&win);
  }
  // Rank 1 answers for as long as it is there.
  int code = MPI_Win_lock_all(0, win);
  while (code == MPI_SUCCESS) {
    int value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    code = MPI_Rget(&value, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &request);
    code = code == MPI_SUCCESS ? MPI_Wait(&request, MPI_STATUS_IGNORE) : code;
  }
  return code;
}

// Rank 1 dies or finalizes, after sending one message. Arguments: which of the two, and rank 0's call.
void leave(const Arguments& arguments) {
  const std::string& call = arguments.at(1);
  const int rank = start();
  int word = 42;
  MPI_Win win = MPI_WIN_NULL;
  if (call.starts_with("win_")) {
    MPI_Win_create(&word, sizeof(word), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  }
  if (rank == 1) {
    MPI_Ssend(nullptr, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    if (arguments.at(0) == "die") {
      std::raise(SIGKILL);
    }
    MPI_Send(&word, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
    MPI_Finalize();
    return;
  }
  MPI_Recv(nullptr, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int code = win == MPI_WIN_NULL ? wait_for_rank_1(call) : wait_in_window(call, win);
  char text[MPI_MAX_ERROR_STRING];
  int length = 0;
  MPI_Error_string(code, text, &length);
  std::printf("%s\n", text);
  // An access may find the window closed before the news of the departure has come.
  if (code == MPI_ERR_OTHER || code == MPI_ERR_RMA_SYNC) {
    word = 0;
    MPI_Recv(&word, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::printf("earlier message %d\n", word);
  }
  std::fflush(stdout);
  MPI_Finalize();
}

// Rank 0 does what the argument says while the others are in a barrier.
void spoil(const Arguments& arguments) {
  const std::string& how = arguments.at(0);
  if (start() != 0) {
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (how == "bad-rank") {
    MPI_Send(nullptr, 0, MPI_INT, 99, 0, MPI_COMM_WORLD);
  } else if (how == "abort") {
    MPI_Abort(MPI_COMM_WORLD, std::stoi(arguments.at(1)));
  }
  MPI_Finalize();
}

void outside_lifetime(const Arguments& arguments) {
  if (arguments.at(0) == "after") {
    start();
    MPI_Finalize();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

void print_phase() {
  int initialized = -1;
  int finalized = -1;
  MPI_Initialized(&initialized);
  MPI_Finalized(&finalized);
  std::printf("initialized %d, finalized %d\n", initialized, finalized);
}

// Finalizes from an exit handler, as language bindings do.
void phases(const Arguments& /*arguments*/) {
  std::atexit([] {
    MPI_Finalize();
    print_phase();
  });
  print_phase();
  int provided = -1;
  int queried = -2;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  MPI_Query_thread(&queried);
  std::printf("multiple %d\n", provided == MPI_THREAD_MULTIPLE && queried == provided);
  const auto print_is_main = [] {
    int is_main = -1;
    MPI_Is_thread_main(&is_main);
    std::printf("main %d\n", is_main);
  };
  print_is_main();
  std::thread(print_is_main).join();
  print_phase();
}

int report_deletion(MPI_Comm /*comm*/, int /*keyval*/, void* name, void* /*state*/) {
  int finalized = -1;
  MPI_Finalized(&finalized);
  std::printf("%s: finalized %d\n", static_cast<const char*>(name), finalized);
  return MPI_Barrier(MPI_COMM_WORLD);
}

void attributes_at_finalize(const Arguments& /*arguments*/) {
  start();
  for (const auto& [comm, name] :
       {std::pair(MPI_COMM_SELF, "X"), {MPI_COMM_WORLD, "W"}, {MPI_COMM_SELF, "Y"}}) {
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, report_deletion, &key, nullptr);
    MPI_Comm_set_attr(comm, key, const_cast<char*>(name));
    MPI_Comm_free_keyval(&key);
  }
  MPI_Finalize();
}

void program_number(const Arguments& /*arguments*/) {
  start();
  int* number = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
  std::printf("program %d\n", found != 0 ? *number : -1);
  MPI_Finalize();
}

// Each thread makes communicators from the one parent, and tells its own from the others' by their sums.
void threads_make_communicators(const Arguments& /*arguments*/) {
  constexpr int kThreads = 3;
  int provided = -1;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  MPI_Group group;
  MPI_Comm_group(MPI_COMM_WORLD, &group);
  std::atomic<int> right = 0;
  const auto work = [&](int tag) {
    for (int round = 0; round < 20; ++round) {
      MPI_Comm made;
      MPI_Comm_create_group(MPI_COMM_WORLD, group, tag, &made);
      int sum = tag;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, made);
      right += sum == 2 * tag ? 1 : 0;
      MPI_Comm_free(&made);
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (int tag = 0; tag < kThreads; ++tag) {
    threads[tag] = std::jthread(work, tag);
  }
  threads.clear();
  std::printf("right %d\n", right.load());
  MPI_Group_free(&group);
  MPI_Finalize();
}

void fork_a_child(const Arguments& /*arguments*/) {
  const int rank = start();
  print_sum(rank);
  if (rank == 0) {
    const pid_t child = fork();
    if (child == 0) {
      std::exit(0);  // runs the exit handlers and static destructors
    }
    int outcome = -1;
    waitpid(child, &outcome, 0);
    std::printf("child %d\n", outcome);
  }
  print_sum(rank);
  MPI_Finalize();
}

// The sender never learns that its send is complete. MPI_Finalize must see to it.
void freed_send(const Arguments& /*arguments*/) {
  std::vector<int> values(kLargeCount);
  if (start() == 1) {
    MPI_Request request;
    values.back() = 42;
    MPI_Isend(values.data(), kLargeCount, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Request_free(&request);
  } else {
    MPI_Recv(values.data(), kLargeCount, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::printf("last %d\n", values.back());
  }
  MPI_Finalize();
}

// Rank 1 only reads, so its untouched pages cost no memory.
void huge(const Arguments& /*arguments*/) {
  constexpr MPI_Count kBytes = (MPI_Count{1} << 31) + 8;
  constexpr int kInts = kBytes / sizeof(int);
  auto* values = static_cast<int*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  // Marks all over the data, from its last value down. The pages between them stay shared zeros in the
  // sender.
  constexpr int kMarkSpacing = 65'537;
  const auto mark = [&](int value) {
    for (int index = kInts - 1; index >= 0; index -= kMarkSpacing) {
      values[index] = value;
    }
  };
  const auto print_marks = [&](int value) {
    int found = 0;
    for (int index = kInts - 1; index >= 0; index -= kMarkSpacing) {
      found += values[index] == value ? 1 : 0;
    }
    std::printf("%d marks\n", found);
  };
  const int rank = start();
  if (rank == 1) {
    mark(1);
    MPI_Send_c(values, kBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    mark(2);
    MPI_Bcast(values, kInts, MPI_INT, 1, MPI_COMM_WORLD);
    mark(3);
    MPI_Gather(values + kInts / 2, kInts / 2, MPI_INT, nullptr, 0, MPI_INT, 0, MPI_COMM_WORLD);
  } else {
    MPI_Status status;
    int count = 0;
    MPI_Count large_count = 0;
    MPI_Recv_c(values, kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &count);
    MPI_Get_count_c(&status, MPI_BYTE, &large_count);
    std::printf("undefined %d, count %lld\n", count == MPI_UNDEFINED, static_cast<long long>(large_count));
    print_marks(1);
    MPI_Bcast(values, kInts, MPI_INT, 1, MPI_COMM_WORLD);
    print_marks(2);
    MPI_Gather(MPI_IN_PLACE, 0, MPI_INT, values, kInts / 2, MPI_INT, 0, MPI_COMM_WORLD);
    print_marks(3);
  }
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_create(values, kBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_fence(0, win);
  if (rank == 1) {
    mark(4);
    MPI_Put_c(values, kBytes, MPI_BYTE, 0, 0, kBytes, MPI_BYTE, win);
  }
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  if (rank == 0) {
    print_marks(4);
  }
  MPI_Finalize();
}

// With "world", MPI_Init and MPI_Finalize come and go within a session. With "open", the last is not ended.
void sessions(const Arguments& arguments) {
  for (int round = 0; round < 2; ++round) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (round == 0 && arguments.at(0) == "world") {
      print_sum(start());
      MPI_Finalize();
    }
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, comm);
    std::printf("ranks %d\n", ranks);
    if (round == 0 || arguments.at(0) != "open") {
      MPI_Session_finalize(&session);
    }
  }
}

void session_ended_at_exit(const Arguments& /*arguments*/) {
  static MPI_Session session = MPI_SESSION_NULL;
  std::atexit([] { MPI_Session_finalize(&session); });
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
}

// The rank that the argument names comes late.
void floating_sum(const Arguments& arguments) {
  const double terms[] = {1e16, 1, -1e16, 1};
  const int rank = start();
  if (std::to_string(rank) == arguments.at(0)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
  }
  double total = 0;
  MPI_Allreduce(&terms[rank % 4], &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  std::printf("%a\n", total);
  MPI_Finalize();
}

// Sets a variable before MPI_Init, and counts only while a counter runs.
void tool(const Arguments& /*arguments*/) {
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle setting;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &count);
  MPI_T_cvar_get_index("WEFT_SHM_RINGS", &index);
  MPI_T_cvar_handle_alloc(index, nullptr, &setting, &count);
  unsigned long long value = 1ULL << 40;
  std::printf("refused %d\n", MPI_T_cvar_write(setting, &value) == MPI_T_ERR_INVALID ? 1 : 0);
  MPI_T_cvar_write(setting, &(value = 3));
  start();
  MPI_T_cvar_read(setting, &(value = 0));
  std::printf("rings %llu\n", value);

  MPI_T_pvar_session session;
  MPI_T_pvar_handle bytes;
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_get_index("weft_tagged_eager_bytes", MPI_T_PVAR_CLASS_AGGREGATE, &index);
  MPI_T_pvar_handle_alloc(session, index, nullptr, &bytes, &count);
  for (const auto change : {MPI_T_pvar_start, MPI_T_pvar_reset, MPI_T_pvar_stop, MPI_T_pvar_start}) {
    change(session, MPI_T_PVAR_ALL_HANDLES);
    MPI_Sendrecv_replace(&count, 1, MPI_INT, 0, 0, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
  MPI_T_pvar_stop(session, bytes);
  MPI_Finalize();
  MPI_T_pvar_read(session, bytes, &value);
  std::printf("bytes %llu\n", value);
  MPI_T_finalize();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const Arguments&)> scenarios = {
      {"sum", sum},
      {"leave", leave},
      {"spoil", spoil},
      {"outside", outside_lifetime},
      {"phases", phases},
      {"fork", fork_a_child},
      {"freed-send", freed_send},
      {"huge", huge},
      {"sessions", sessions},
      {"session-at-exit", session_ended_at_exit},
      {"floating-sum", floating_sum},
      {"tool", tool},
      {"attributes", attributes_at_finalize},
      {"program-number", program_number},
      {"threaded-comms", threads_make_communicators}};
  if (argc < 2 || !scenarios.contains(argv[1])) {
    std::fputs("unknown scenario\n", stderr);
    return 2;
  }
  scenarios.at(argv[1])(Arguments(argv + 2, argv + argc));
}
