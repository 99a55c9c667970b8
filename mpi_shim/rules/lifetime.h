#pragma once

// When a process joins its job and leaves it. MPI_Init or the first session joins. A process cannot join
// again, and another session may always follow, so only MPI_Finalize with no session open leaves at once.
// Otherwise the process leaves when it exits.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Ends every rank, with one line that names this one. A reason is common if other ranks are likely to have it
// too.
[[noreturn]] void end_job(std::string_view reason, int exit_code, bool is_common = false);

Integer checked_thread_level(Integer required);
void start_for_session(Integer thread_level);
// Completes what other ranks need of this one, which may make no more calls.
void settle_unless_initialized();

void init(int* argc, char*** argv);
void init_thread(int* argc, char*** argv, Integer required, Integer& provided);
void initialized(Integer& flag);
void finalize();
void finalized(Integer& flag);
void abort(CommHandle comm, Integer errorcode);
void query_thread(Integer& provided);
void is_thread_main(Integer& flag);

}  // namespace weft::mpi
