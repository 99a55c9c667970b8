#pragma once

#include <string_view>

namespace weft::tools {

constexpr std::string_view kOverview = R"(usage: weft info [--env | --machine | --markdown]
       weft doctor [JOB | --jobs]
       weft join -n CLIENTS --key-file FILE [--listen HOST[:PORT]] [--timeout SECONDS]
       weft tune [-n RANKS] [--gpu] [--largest SIZE] FILE

  info     shows this build, the machine, the path of each kind of transfer, and the settings
  doctor   checks this machine, or shows what a stuck job waits for
  join     makes one MPI job of several that are launched separately
  tune     finds the fastest algorithms of the collectives

Each has its own help.

example: weft doctor --help
)";

constexpr std::string_view kInfoHelp = R"(usage: weft info [--env | --machine | --markdown]

Shows what this build of Weft can do, the machine, the path of each kind of transfer,
and every setting with its present value. To find the paths of GPU memory it runs a
job of two ranks on the first two GPUs; CUDA_VISIBLE_DEVICES chooses others.

  --env        print only the shell commands after which programs load Weft under any launcher
  --machine    print only the processors, network cards and GPUs, and run no job
  --markdown   print only the table of settings and their defaults, as the manual has it

examples: WEFT_TRANSPORT=ucx weft info
          source <(weft info --env); srun --mpi=pmi2 ./app
)";

constexpr std::string_view kDoctorHelp = R"(usage: weft doctor [JOB | --jobs]

Checks this machine for what stops jobs or slows them down, and says how to fix it.

  JOB          show instead what each rank of a running job waits for; JOB is the process id of
               its launcher or of a rank, or its number in Slurm
  --jobs       list the jobs that have ranks on this machine

examples: mpiexec -hosts a,b weft doctor
          weft doctor $(pgrep -n mpiexec)
)";

constexpr std::string_view kJoinHelp =
    R"(usage: weft join -n CLIENTS --key-file FILE [--listen HOST[:PORT]] [--timeout SECONDS]

Makes one MPI job of several that are launched separately. It prints its address, for
each job's mpiexec, and ends when they have.

  -n CLIENTS            so many jobs, numbered from 0
  --key-file FILE       the key that they share; it is made if it does not exist
  --listen HOST[:PORT]  where to listen (default: any port of this machine's first interface)
  --timeout SECONDS     how long to wait for all of them (default 600)

example: weft join -n 2 --key-file weft.key
         mpiexec --join ADDRESS --client 0 --key-file weft.key -n 64 ./ocean
         mpiexec --join ADDRESS --client 1 --key-file weft.key -n 16 ./atmosphere
)";

constexpr std::string_view kTuneHelp = R"(usage: weft tune [-n RANKS] [--gpu] [--largest SIZE] FILE

Times the algorithms of the collectives on host memory, and writes the fastest to FILE.
It keeps the file's rules for teams of other sizes.

  -n RANKS        run so many ranks on this machine; leave it out under a launcher
  --gpu           time stream-ordered calls instead, Weft's against NCCL's, with a GPU for each rank
  --largest SIZE  the most bytes in one rank's buffer (default 16M)

example: weft tune -n 8 weft.tuning
         WEFT_TUNING_FILE=weft.tuning mpiexec -n 8 ./solver
)";

}  // namespace weft::tools
