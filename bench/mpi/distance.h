// How far apart the CPUs of two ranks are. A hypervisor moves them, which changes most rows severalfold.
#pragma once

#include "bench/mpi/job.h"

// Collective. The seconds that a cache line takes from one to the other, through memory that no MPI knows of.
double measure_distance(Job job);
