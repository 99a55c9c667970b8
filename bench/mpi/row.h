// A row of the comparison: one operation at one size, such as "allreduce:262144".
#pragma once

#include "bench/mpi/buffer.h"
#include "bench/mpi/job.h"

typedef struct Workload Workload;

// What follows the colon in a row's name.
typedef enum { kNoParameter, kBytes, kCount } Parameter;

typedef struct {
  const char* name;
  Parameter parameter;
  // Makes the buffers and `state`. Collective, like `is_correct` and `destroy`.
  void (*create)(Workload* workload);
  void (*run)(Workload* workload);
  // Reads this rank's whole result.
  bool (*is_correct)(const Workload* workload);
  void (*destroy)(Workload* workload);  // may be null
  int variant;                          // tells apart the operations that share these functions
  bool needs_a_pair;                    // of ranks
  bool needs_host_memory;
  bool needs_threads;
} Operation;

// Each list ends with an entry that has no name.
extern const Operation kMessageOperations[];
extern const Operation kThreadOperations[];
extern const Operation kDatatypeOperations[];
extern const Operation kWindowOperations[];
extern const Operation kCollectiveOperations[];
extern const Operation kFloorOperations[];

typedef struct {
  const char* name;
  const Operation* operation;
  size_t parameter;
} Row;

// Null if the text names none.
const Operation* operation_of(const char* text);
// Returns NULL, or what is wrong with `text`.
const char* row_parse(const char* text, Job job, Row* row);

// A row's buffers and data while it runs.
struct Workload {
  Row row;
  Job job;
  Memory memory;
  int variant;
  int count;  // of floats, in a row whose parameter is in bytes
  Buffer input;
  Buffer output;
  Pattern own;
  Pattern expected;
  size_t shift;
  int root;
  int operations_per_run;
  bool is_timed_alone;       // also if its buffers are small
  double computing_seconds;  // of the last run, which are not the library's
  void* state;               // the operation's own, from allocate()
};

void workload_create(Workload* workload, Row row, Job job, Memory memory);
void workload_destroy(Workload* workload);
// For an operation's `create`.
void workload_create_buffers(Workload* workload, size_t input_count, size_t output_count);

// Writes the next operation's input, which differs from the last in every element.
void workload_prepare(Workload* workload);
bool output_is_expected(const Workload* workload);
// Collective. Ends the job if the result is wrong.
void workload_check(const Workload* workload);
