#pragma once

#include <vector>

#include "host/topology/cpu_set.h"
#include "tools/mpiexec/environment.h"
#include "tools/mpiexec/options.h"

namespace weft::launcher {

// A rank's part of the machine.
struct Seat {
  CpuSet cpus;            // empty if it is not bound
  Environment variables;  // that name its GPU and its network cards
};

// One for each of this node's ranks. A job runs without binding too, so what goes wrong here is only a note.
std::vector<Seat> plan_seats(const Options& options, int rank_count, bool gives_notes);

// Binds this process, if the seat says so.
void take_cpus(const Seat& seat, int rank);

}  // namespace weft::launcher
