#pragma once

#include "bench/mpi/row.h"

// Runs the row on all ranks for about `budget_seconds`, and returns the seconds that one operation takes:
// the median over batches, on the slowest rank.
double measure(Row row, Job job, Memory memory, double budget_seconds);

// Runs the row a few times, only to check its results.
void verify(Row row, Job job, Memory memory);
