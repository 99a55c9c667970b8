// The rows of the collectives from kReduce to kAlltoallv. A row's size is that of one block.
#pragma once

#include "bench/row.h"

bool is_other_collective(Operation operation);

void collective_create(Workload* workload, Row row, Job job, Memory memory);
void collective_run(Workload* workload);
bool collective_is_correct(const Workload* workload);
