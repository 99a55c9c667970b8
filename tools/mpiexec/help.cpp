#include "tools/mpiexec/options.h"

namespace weft::launcher {

std::string_view help_text() {
  return R"(Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...

Runs an MPI job. The program may be built for Weft, MPICH, Intel MPI or Open MPI:
it runs on Weft's library.

For the program that follows:
  -n N, -np N          start N ranks (default: one for each slot, or 1)
  -env NAME VALUE      set a variable; also -x NAME=VALUE
  -wdir FOLDER         start it there

For the whole job:
  -genv NAME VALUE     set a variable
  -hosts LIST          run on these hosts, such as a:4,b:4; also -host, -H
  -hostfile FILE       or on these: a line each, as HOST, HOST:N or HOST slots=N
  -ppn N               put N ranks on each node
  --map-by HOW         slot; node, which takes the hosts in turn; or ppr:N:UNIT.
                       With :PE=N each rank has N cores
  --bind-to UNIT       none, hwthread, core, numa or package, instead of the
                       rank's share of the cores
  --engine NAME        what reaches other nodes: slurm, hydra or openmpi; own
                       stays on this one (default: the one that fits)
  --gpu-per-rank       make a GPU each rank's device 0, and run the rank near it
  --hide-other-gpus    with that, let a rank see no other GPU
  --grace SECONDS      how long ranks have to end by themselves after a failure (2)
  --keep-going         let the other ranks go on after one has failed
  --timeout SECONDS    end the job after this long, and show what its ranks were
                       waiting for (MPIEXEC_TIMEOUT; 0 is never)
  --join ADDRESS --client N --key-file FILE
                       be client N of the job that 'weft join' makes
  -usize N             the value of MPI_UNIVERSE_SIZE
  -memory-alloc-kinds LIST
                       ask MPI for these kinds of memory, such as cuda:device
  --oversubscribe      needed only under Slurm, for more ranks than it has given
  --allow-run-as-root  accepted; root needs no flag
  -h, --help           print this text
  -V, --version        print the version

Examples:
  mpiexec -n 4 ./solver input.dat
  mpiexec -hosts a,b -ppn 8 --gpu-per-rank ./gpu_solver
  mpiexec -n 1 ./server : -n 3 python3 client.py

Rank 0 reads standard input. On one node, the exit code is that of the first rank
to fail (128 + N for signal N), or 0.
)";
}

}  // namespace weft::launcher
