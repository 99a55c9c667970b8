#pragma once

#include <string>

#include "host/base/status.h"

namespace weft::tools {

// The argument of `weft info` that makes it a rank of the trial in trial.h.
constexpr const char* kTrialFlag = "--as-trial-rank";
// The reason that the trial gives for staging between two GPUs.
constexpr const char* kIpcDoesNotWork = "CUDA IPC does not work between the two; see standard error";

// Runs the trial on the first two GPUs, and gives its table. Fails if a transfer does.
Result<std::string> run_trial_job();

}  // namespace weft::tools
