#pragma once

#include <string_view>

#include "host/base/status.h"

namespace weft::tools {

// Prints what each rank of a job waits for. `job` is the process of a launcher or a rank, or Slurm's number
// for the job.
Status report_on_job(std::string_view job);
// Prints a line for each launcher's ranks on this machine.
void list_jobs();

}  // namespace weft::tools
