// The addresses by which C code knows Fortran's MPI_STATUS_IGNORE. The two older ABIs export them.

#include <mpi.h>

namespace {

MPI_Fint ignored_status[MPI_F_STATUS_SIZE];
MPI_Fint ignored_statuses[MPI_F_STATUS_SIZE];
MPI_F08_status ignored_f08_status;
MPI_F08_status ignored_f08_statuses;

}  // namespace

MPI_Fint* MPI_F_STATUS_IGNORE = ignored_status;
MPI_Fint* MPI_F_STATUSES_IGNORE = ignored_statuses;
MPI_F08_status* MPI_F08_STATUS_IGNORE = &ignored_f08_status;
MPI_F08_status* MPI_F08_STATUSES_IGNORE = &ignored_f08_statuses;
