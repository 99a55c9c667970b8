// What the machine takes with no library in between: two ranks work on shared memory by themselves.

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "bench/mpi/row.h"

enum { kPrivateBuffers, kSharedBuffers };
enum { kPieceFloats = 8192, kPieces = 8 };

// Two lines, since CPUs fetch them in pairs.
typedef struct {
  _Alignas(128) atomic_size_t value;
} Counter;

// One rank's part of the shared memory. Shared buffers follow it.
typedef struct {
  Counter posted;
  Counter taken;
  float pieces[kPieces][kPieceFloats];
} Part;

typedef struct {
  MPI_Win window;
  Part* mine;
  Part* theirs;
  size_t posts;  // each rank makes as many as it takes, so it knows the other's count too
  size_t takes;
  Buffer private_input;
  Buffer private_output;
} Pair;

static float* input_of(Part* part) {
  return (float*)(part + 1);
}

static float* output_of(const Workload* workload, Part* part) {
  return input_of(part) + workload->count;
}

static Part* part_of(MPI_Win window, int rank) {
  MPI_Aint size_bytes = 0;
  int unit_bytes = 0;
  char* base = NULL;
  MPI_Win_shared_query(window, rank, &size_bytes, &unit_bytes, &base);
  return (Part*)(base + -(size_t)base % _Alignof(Part));
}

static void create(Workload* workload) {
  if (workload->job.size != 2) {
    fail(workload->row.name, "this row needs exactly 2 ranks");
  }
  const size_t count = (size_t)workload->count;
  workload_create_buffers(workload, count, count);
  Pair* pair = workload->state = allocate(1, sizeof(Pair));
  const size_t size_bytes = _Alignof(Part) + sizeof(Part) + 2 * count * sizeof(float);
  void* base = NULL;
  MPI_Win_allocate_shared((MPI_Aint)size_bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &pair->window);
  memset(base, 0, size_bytes);
  pair->mine = part_of(pair->window, workload->job.rank);
  pair->theirs = part_of(pair->window, 1 - workload->job.rank);
  pair->private_input = workload->input;
  pair->private_output = workload->output;
  if (workload->variant == kSharedBuffers) {
    workload->input.data = workload->input.host = input_of(pair->mine);
    workload->output.data = workload->output.host = output_of(workload, pair->mine);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void create_ping_pong(Workload* workload) {
  create(workload);
  workload->operations_per_run = 2;
}

static void create_sum(Workload* workload) {
  pattern_sum(&workload->own, workload->job.rank, workload->job.rank);
  pattern_sum(&workload->expected, 0, 1);
  create(workload);
}

static void destroy(Workload* workload) {
  Pair* pair = workload->state;
  workload->input = pair->private_input;
  workload->output = pair->private_output;
  MPI_Win_free(&pair->window);
}

static void await(const Counter* counter, size_t least) {
  enum { kPollsBeforeYield = 1 << 14 };  // the ranks may share a CPU
  for (unsigned polls = 1; atomic_load_explicit(&counter->value, memory_order_acquire) < least; ++polls) {
#if defined(__x86_64__)
    __builtin_ia32_pause();  // measured faster than without
#endif
    if (polls % kPollsBeforeYield == 0) {
      sched_yield();
    }
  }
}

static void post(Pair* pair) {
  atomic_store_explicit(&pair->mine->posted.value, ++pair->posts, memory_order_release);
}

static void await_post(Pair* pair) {
  await(&pair->theirs->posted, ++pair->takes);
}

static void take_turns(Workload* workload, void (*send)(Workload*), void (*receive)(Workload*)) {
  (workload->job.rank == 0 ? send : receive)(workload);
  (workload->job.rank == 0 ? receive : send)(workload);
}

// ---- Cache lines, one for each direction

static void send_line(Workload* workload) {
  post(workload->state);
}

static void receive_line(Workload* workload) {
  await_post(workload->state);
}

static void run_line(Workload* workload) {
  take_turns(workload, send_line, receive_line);
}

static void run_meeting(Workload* workload) {
  post(workload->state);
  await_post(workload->state);
}

static bool counts_agree(const Workload* workload) {
  const Pair* pair = workload->state;
  return atomic_load(&pair->theirs->posted.value) == pair->posts;
}

// ---- A ping-pong by one copy, or by two that overlap

static void fetch(Workload* workload) {
  Pair* pair = workload->state;
  await_post(pair);
  memcpy(workload->output.data, input_of(pair->theirs), workload->row.parameter);
}

static void run_one_copy(Workload* workload) {
  take_turns(workload, send_line, fetch);
}

static size_t piece_floats(size_t start, size_t end) {
  return end - start < kPieceFloats ? end - start : kPieceFloats;
}

static float* next_free_piece(Pair* pair) {
  if (pair->posts >= kPieces) {
    await(&pair->theirs->taken, pair->posts - kPieces + 1);
  }
  return pair->mine->pieces[pair->posts % kPieces];
}

static const float* next_full_piece(Pair* pair) {
  await_post(pair);
  return pair->theirs->pieces[(pair->takes - 1) % kPieces];
}

static void free_piece(Pair* pair) {
  atomic_store_explicit(&pair->mine->taken.value, pair->takes, memory_order_release);
}

static void send_piece(Pair* pair, const float* from, size_t count) {
  memcpy(next_free_piece(pair), from, count * sizeof(float));
  post(pair);
}

static void receive_piece(Pair* pair, float* to, size_t count) {
  memcpy(to, next_full_piece(pair), count * sizeof(float));
  free_piece(pair);
}

static void send_pieces(Workload* workload) {
  for (size_t start = 0; start < workload->input.count; start += kPieceFloats) {
    send_piece(workload->state, workload->input.data + start, piece_floats(start, workload->input.count));
  }
}

static void receive_pieces(Workload* workload) {
  for (size_t start = 0; start < workload->output.count; start += kPieceFloats) {
    receive_piece(workload->state, workload->output.data + start,
                  piece_floats(start, workload->output.count));
  }
}

static void run_two_copies(Workload* workload) {
  take_turns(workload, send_pieces, receive_pieces);
}

// ---- An allreduce

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
add(float* restrict sum, const float* restrict left, const float* restrict right, size_t count) {
  enum { kLine = 16 };
  size_t index = 0;
  for (; index + kLine <= count; index += kLine) {
    for (size_t lane = 0; lane < kLine; ++lane) {
      sum[index + lane] = left[index + lane] + right[index + lane];
    }
  }
  for (; index < count; ++index) {
    sum[index] = left[index] + right[index];
  }
}

// Each rank reads the other's input where it lies.
static void run_shared_sum(Workload* workload) {
  const Pair* pair = workload->state;
  run_meeting(workload);
  add(workload->output.data, workload->input.data, input_of(pair->theirs), workload->input.count);
  run_meeting(workload);
}

// Each rank copies its input for the other, piece by piece.
static void run_private_sum(Workload* workload) {
  Pair* pair = workload->state;
  const float* input = workload->input.data;
  const size_t count = workload->input.count;
  for (size_t start = 0; start < count; start += kPieceFloats) {
    send_piece(pair, input + start, piece_floats(start, count));
    add(workload->output.data + start, input + start, next_full_piece(pair), piece_floats(start, count));
    free_piece(pair);
  }
}

// ---- One rank's copy, over the link that its messages to rank 1 take

static void create_copy(Workload* workload) {
  const size_t count = (size_t)workload->count;
  workload->input = buffer_create(workload->memory, count);
  workload->output =
      buffer_create_beside(workload->job.rank == 0 ? 1 : workload->job.rank, workload->memory, count);
}

static void run_copy(Workload* workload) {
  if (workload->job.rank == 0) {
    buffer_copy(&workload->output, &workload->input);
  }
}

static bool copy_is_correct(const Workload* workload) {
  return workload->job.rank != 0 || output_is_expected(workload);
}

const Operation kFloorOperations[] = {
    {"line", kNoParameter, create_ping_pong, run_line, counts_agree, destroy, .needs_host_memory = true},
    {"meeting", kNoParameter, create, run_meeting, counts_agree, destroy, .needs_host_memory = true},
    {"one_copy", kBytes, create_ping_pong, run_one_copy, output_is_expected, destroy, kSharedBuffers,
     .needs_host_memory = true},
    {"two_copies", kBytes, create_ping_pong, run_two_copies, output_is_expected, destroy, kPrivateBuffers,
     .needs_host_memory = true},
    {"shared_sum", kBytes, create_sum, run_shared_sum, output_is_expected, destroy, kSharedBuffers,
     .needs_host_memory = true},
    {"private_sum", kBytes, create_sum, run_private_sum, output_is_expected, destroy, kPrivateBuffers,
     .needs_host_memory = true},
    {"copy", kBytes, create_copy, run_copy, copy_is_correct},
    {NULL}};
