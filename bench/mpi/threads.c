// The rate of 8-byte messages when each of several threads streams on a communicator of its own.

#include <pthread.h>

#include "bench/mpi/messages.h"

enum {
  kFloatsInMessage = 2,
  kStreamsPerRun = 16,  // so that waking the threads is little of a run
  kFloatsInStream = kMostMessagesInFlight * kFloatsInMessage,
};

typedef struct Crew Crew;

typedef struct {
  Crew* crew;
  pthread_t thread;  // of all but the first, which is the main one
  MPI_Comm communicator;
} Worker;

struct Crew {
  const Workload* workload;
  pthread_barrier_t turn;
  bool is_dismissed;
  Worker workers[];
};

static void run_streams(const Worker* worker) {
  const size_t first = (size_t)(worker - worker->crew->workers) * kStreamsPerRun;
  for (size_t index = first; index < first + kStreamsPerRun; ++index) {
    stream(worker->crew->workload, worker->communicator, index * kFloatsInStream, kMostMessagesInFlight,
           kFloatsInMessage);
  }
}

static void* work(void* argument) {
  const Worker* worker = argument;
  while (true) {
    pthread_barrier_wait(&worker->crew->turn);
    if (worker->crew->is_dismissed) {
      return NULL;
    }
    run_streams(worker);
    pthread_barrier_wait(&worker->crew->turn);
  }
}

static void create(Workload* workload) {
  int level = 0;
  MPI_Query_thread(&level);
  if (level != MPI_THREAD_MULTIPLE) {
    fail(workload->row.name, "the library does not provide MPI_THREAD_MULTIPLE");
  }
  const size_t threads = workload->row.parameter;
  const size_t count = threads * kStreamsPerRun * kFloatsInStream;
  workload_create_buffers(workload, count, count);
  workload->operations_per_run = (int)(count / kFloatsInMessage);

  Crew* crew = workload->state = allocate(1, sizeof(Crew) + threads * sizeof(Worker));
  crew->workload = workload;
  pthread_barrier_init(&crew->turn, NULL, (unsigned)threads);
  for (size_t index = 0; index < threads; ++index) {
    Worker* worker = &crew->workers[index];
    worker->crew = crew;
    MPI_Comm_dup(MPI_COMM_WORLD, &worker->communicator);
    if (index > 0 && pthread_create(&worker->thread, NULL, work, worker) != 0) {
      fail(workload->row.name, "cannot start a thread");
    }
  }
}

static void run(Workload* workload) {
  Crew* crew = workload->state;
  pthread_barrier_wait(&crew->turn);
  run_streams(&crew->workers[0]);
  pthread_barrier_wait(&crew->turn);
}

static void destroy(Workload* workload) {
  Crew* crew = workload->state;
  crew->is_dismissed = true;
  pthread_barrier_wait(&crew->turn);
  for (size_t index = 0; index < workload->row.parameter; ++index) {
    if (index > 0) {
      pthread_join(crew->workers[index].thread, NULL);
    }
    MPI_Comm_free(&crew->workers[index].communicator);
  }
  pthread_barrier_destroy(&crew->turn);
}

const Operation kThreadOperations[] = {
    {"threads", kCount, create, run, stream_is_correct, destroy, .needs_a_pair = true, .needs_threads = true},
    {NULL}};
