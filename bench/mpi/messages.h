#pragma once

#include "bench/mpi/row.h"

enum { kMostMessagesInFlight = 64 };

// There and back, between ranks 0 and 1.
void ping_pong(const Workload* workload, int count, MPI_Datatype type);

// Rank 0 sends so many messages of `count` floats at once, and rank 1 acknowledges them. Each has its own
// part of the buffers, from `offset` on, so a check sees their order too.
void stream(const Workload* workload, MPI_Comm communicator, size_t offset, int messages, int count);
bool stream_is_correct(const Workload* workload);
