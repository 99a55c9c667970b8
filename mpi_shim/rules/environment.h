#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Prints one line that names this rank, and ends every rank.
[[noreturn]] void end_job(std::string_view reason, int exit_code);

void init(int* argc, char*** argv);
void init_thread(int* argc, char*** argv, Integer required, Integer& provided);
void initialized(Integer& flag);
void finalize();
void finalized(Integer& flag);
void abort(CommHandle comm, Integer errorcode);
void query_thread(Integer& provided);
void is_thread_main(Integer& flag);

void get_library_version(TextOut version, Integer& resultlen);
void get_processor_name(TextOut name, Integer& resultlen);
double wtime() noexcept;
double wtick() noexcept;
void pcontrol(Integer level);

void alloc_mem(Integer size, InfoHandle info, void* baseptr);
void free_mem(void* base);

}  // namespace weft::mpi
