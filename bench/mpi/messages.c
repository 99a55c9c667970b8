// Contiguous messages.

#include "bench/mpi/messages.h"

enum { kMostBytesInFlight = 16 << 20, kFloatsInSmallMessage = 2 };

static void create_plain(Workload* workload) {
  workload_create_buffers(workload, (size_t)workload->count, (size_t)workload->count);
}

// ---- Latency

static void create_ping_pong(Workload* workload) {
  create_plain(workload);
  workload->operations_per_run = 2;
}

void ping_pong(const Workload* workload, int count, MPI_Datatype type) {
  if (workload->job.rank == 0) {
    MPI_Send(workload->input.data, count, type, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(workload->output.data, count, type, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (workload->job.rank == 1) {
    MPI_Recv(workload->output.data, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Send(workload->input.data, count, type, 0, 0, MPI_COMM_WORLD);
  }
}

static void run_ping_pong(Workload* workload) {
  ping_pong(workload, workload->count, MPI_FLOAT);
}

static bool ping_pong_is_correct(const Workload* workload) {
  return workload->job.rank > 1 || output_is_expected(workload);
}

// ---- All ranks send to the next at once, as in a halo exchange

static void run_ring(Workload* workload) {
  const Job job = workload->job;
  MPI_Request requests[2];
  MPI_Irecv(workload->output.data, workload->count, MPI_FLOAT, (job.rank + job.size - 1) % job.size, 0,
            MPI_COMM_WORLD, &requests[0]);
  MPI_Isend(workload->input.data, workload->count, MPI_FLOAT, (job.rank + 1) % job.size, 0, MPI_COMM_WORLD,
            &requests[1]);
  wait_for_all(2, requests);
}

// ---- Rate and bandwidth

static void create_stream(Workload* workload) {
  int messages = kMostMessagesInFlight;
  while (messages > 1 && (size_t)messages * workload->row.parameter > kMostBytesInFlight) {
    messages /= 2;
  }
  const size_t count = (size_t)messages * (size_t)workload->count;
  workload_create_buffers(workload, count, count);
  workload->operations_per_run = messages;
}

void stream(const Workload* workload, MPI_Comm communicator, size_t offset, int messages, int count) {
  MPI_Request requests[kMostMessagesInFlight];
  if (workload->job.rank == 0) {
    for (int index = 0; index < messages; ++index, offset += (size_t)count) {
      MPI_Isend(workload->input.data + offset, count, MPI_FLOAT, 1, 0, communicator, &requests[index]);
    }
    wait_for_all(messages, requests);
    MPI_Recv(NULL, 0, MPI_FLOAT, 1, 0, communicator, MPI_STATUS_IGNORE);
  } else if (workload->job.rank == 1) {
    for (int index = 0; index < messages; ++index, offset += (size_t)count) {
      MPI_Irecv(workload->output.data + offset, count, MPI_FLOAT, 0, 0, communicator, &requests[index]);
    }
    wait_for_all(messages, requests);
    MPI_Send(NULL, 0, MPI_FLOAT, 0, 0, communicator);
  }
}

static void run_stream(Workload* workload) {
  stream(workload, MPI_COMM_WORLD, 0, workload->operations_per_run, workload->count);
}

bool stream_is_correct(const Workload* workload) {
  return workload->job.rank != 1 || output_is_expected(workload);
}

// ---- Deep queues: messages are sent in one order of tags, and received in another

enum { kReceivesComeFirst, kMessagesComeFirst };

typedef struct {
  MPI_Request* requests;
  int* tags;  // in the order of the receives
} Queue;

static void create_queue(Workload* workload) {
  const size_t depth = workload->row.parameter;
  workload_create_buffers(workload, depth * kFloatsInSmallMessage, depth * kFloatsInSmallMessage);
  workload->operations_per_run = (int)depth;
  Queue* queue = workload->state = allocate(1, sizeof(Queue));
  *queue = (Queue){allocate(depth, sizeof(MPI_Request)), allocate(depth, sizeof(int))};
  unsigned long long random = 1;
  for (size_t index = 0; index < depth; ++index) {
    const size_t other = next_random(&random) % (index + 1);
    queue->tags[index] = queue->tags[other];
    queue->tags[other] = (int)index;
  }
}

static void destroy_queue(Workload* workload) {
  const Queue* queue = workload->state;
  free(queue->requests);
  free(queue->tags);
}

static void start_queue(const Workload* workload) {
  const Queue* queue = workload->state;
  for (int index = 0; index < workload->operations_per_run; ++index) {
    if (workload->job.rank == 0) {
      MPI_Isend(workload->input.data + (size_t)index * kFloatsInSmallMessage, kFloatsInSmallMessage,
                MPI_FLOAT, 1, index, MPI_COMM_WORLD, &queue->requests[index]);
    } else {
      const int tag = queue->tags[index];
      MPI_Irecv(workload->output.data + (size_t)tag * kFloatsInSmallMessage, kFloatsInSmallMessage, MPI_FLOAT,
                0, tag, MPI_COMM_WORLD, &queue->requests[index]);
    }
  }
}

static void run_queue(Workload* workload) {
  const Queue* queue = workload->state;
  const int rank = workload->job.rank;
  const int depth = workload->operations_per_run;
  if (rank > 1) {
    return;
  }
  // The tag `depth` says that the other side may start.
  if (rank == (workload->variant == kMessagesComeFirst ? 0 : 1)) {
    start_queue(workload);
    MPI_Send(NULL, 0, MPI_FLOAT, 1 - rank, depth, MPI_COMM_WORLD);
  } else {
    MPI_Recv(NULL, 0, MPI_FLOAT, 1 - rank, depth, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    start_queue(workload);
  }
  wait_for_all(depth, queue->requests);
  if (workload->variant == kMessagesComeFirst) {
    stream(workload, MPI_COMM_WORLD, 0, 0, 0);  // or the sender would run ahead, and deepen the queue
  }
}

const Operation kMessageOperations[] = {
    {"pingpong", kBytes, create_ping_pong, run_ping_pong, ping_pong_is_correct, .needs_a_pair = true},
    {"ring", kBytes, create_plain, run_ring, output_is_expected},
    {"stream", kBytes, create_stream, run_stream, stream_is_correct, .needs_a_pair = true},
    {"posted", kCount, create_queue, run_queue, stream_is_correct, destroy_queue, kReceivesComeFirst,
     .needs_a_pair = true},
    {"unexpected", kCount, create_queue, run_queue, stream_is_correct, destroy_queue, kMessagesComeFirst,
     .needs_a_pair = true},
    {NULL}};
