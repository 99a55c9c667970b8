#pragma once

#include "host/bootstrap/bootstrap.h"

namespace weft {

// False in a program that a rank has started, in a Slurm step of one task, and once this process has joined.
bool launched_through_pmix();

// Joins the job through libpmix, which it loads.
Result<std::unique_ptr<Bootstrap>> open_pmix_client();

}  // namespace weft
