#include "bench/mpi/row.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { kLargestCount = 32767 };  // every MPI has so many tags

static const char* parse_parameter(const char* text, Parameter kind, size_t* parameter) {
  char* end = NULL;
  *parameter = strtoull(text, &end, 10);
  const bool is_number = isdigit((unsigned char)text[0]) && *end == '\0';
  if (kind == kCount) {
    return is_number && *parameter > 0 && *parameter <= kLargestCount ? NULL : "the count must be 1 to 32767";
  }
  if (!is_number || *parameter % sizeof(float) != 0) {
    return "the size must be a number of bytes that is a multiple of 4";
  }
  return *parameter / sizeof(float) > INT_MAX ? "the size must be below 8 GiB" : NULL;
}

const Operation* operation_of(const char* text) {
  static const Operation* const kLists[] = {kMessageOperations, kThreadOperations,     kDatatypeOperations,
                                            kWindowOperations,  kCollectiveOperations, kFloorOperations};
  for (size_t list = 0; list < sizeof kLists / sizeof kLists[0]; ++list) {
    for (const Operation* operation = kLists[list]; operation->name != NULL; ++operation) {
      const size_t length = strlen(operation->name);
      if (strncmp(text, operation->name, length) == 0 &&
          text[length] == (operation->parameter == kNoParameter ? '\0' : ':')) {
        return operation;
      }
    }
  }
  return NULL;
}

const char* row_parse(const char* text, Job job, Row* row) {
  const Operation* operation = operation_of(text);
  if (operation == NULL) {
    return "unknown row; see --help";
  }
  if (operation->needs_a_pair && job.size < 2) {
    return "this row needs at least 2 ranks";
  }
  *row = (Row){.name = text, .operation = operation};
  if (operation->parameter == kNoParameter) {
    return NULL;
  }
  return parse_parameter(text + strlen(operation->name) + 1, operation->parameter, &row->parameter);
}

void workload_create(Workload* workload, Row row, Job job, Memory memory) {
  if (row.operation->needs_host_memory && memory == kDevice) {
    fail(row.name, "this row needs host memory");
  }
  *workload = (Workload){.row = row,
                         .job = job,
                         .memory = memory,
                         .variant = row.operation->variant,
                         .count = (int)(row.parameter / sizeof(float)),
                         .operations_per_run = 1};
  // Unless the operation says otherwise all ranks send the same data, so a receiver need not know the sender.
  pattern_sum(&workload->own, 0, 0);
  workload->expected = workload->own;
  row.operation->create(workload);
}

void workload_create_buffers(Workload* workload, size_t input_count, size_t output_count) {
  workload->input = buffer_create(workload->memory, input_count);
  workload->output = buffer_create(workload->memory, output_count);
  buffer_write(&workload->output, &workload->own, 0);
}

void workload_destroy(Workload* workload) {
  if (workload->row.operation->destroy != NULL) {
    workload->row.operation->destroy(workload);
  }
  free(workload->state);
  buffer_destroy(&workload->input);
  buffer_destroy(&workload->output);
}

void workload_prepare(Workload* workload) {
  workload->shift = workload->shift + 1 < kPeriod ? workload->shift + 1 : 0;
  // A fixed root could run ahead of the others, and the row would show a rate instead of a latency.
  workload->root = workload->root + 1 < workload->job.size ? workload->root + 1 : 0;
  buffer_write(&workload->input, &workload->own, workload->shift);
}

bool output_is_expected(const Workload* workload) {
  return buffer_matches(&workload->output, &workload->expected, workload->shift);
}

void workload_check(const Workload* workload) {
  if (!workload->row.operation->is_correct(workload)) {
    fail(workload->row.name, "wrong result");
  }
}
