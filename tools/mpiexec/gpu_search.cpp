#include "tools/mpiexec/gpu_search.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <sstream>

#include "device/inventory.h"
#include "host/base/read_to_end.h"
#include "tools/mpiexec/failure.h"
#include "tools/mpiexec/pipe.h"

namespace weft::launcher {
namespace {

// Writes a line for each GPU, or else the reason why there is none.
[[noreturn]] void answer(int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Result<std::vector<Gpu>> gpus = device::list_gpus();
  if (!gpus.ok()) {
    dprintf(pipe, "%s", std::string(gpus.status().message()).c_str());
    _exit(kExitFailure);
  }
  for (const Gpu& gpu : *gpus) {
    dprintf(pipe, "%s %s\n", gpu.uuid.c_str(), gpu.bus_id.c_str());
  }
  _exit(0);
}

Result<std::vector<Gpu>> search_for_gpus() {
  Descriptor reading;
  Descriptor writing;
  WEFT_TRY(open_pipe(reading, writing));
  // If the launcher was started with this signal ignored, the child would leave no exit code.
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) {
    return errno_error("fork");
  }
  if (child == 0) {
    answer(writing.get());
  }
  writing.reset();
  const std::string text = read_to_end(reading).value_or("");
  int ending = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
  std::signal(SIGCHLD, inherited_action);
  if (WIFSIGNALED(ending)) {
    return error(Code::kSystem, "the search for GPUs was ended by ", describe_signal(WTERMSIG(ending)));
  }

  std::vector<Gpu> gpus;
  std::istringstream lines(text);
  for (Gpu gpu; lines >> gpu.uuid >> gpu.bus_id;) {
    gpus.push_back(gpu);
  }
  if (WEXITSTATUS(ending) != 0 || gpus.empty()) {
    return error(Code::kUnsupported, text.empty() ? "the CUDA driver gave no answer" : text);
  }
  return gpus;
}

}  // namespace

Status find_gpus(Options& options) {
  Result<std::vector<Gpu>> gpus = options.gpu_per_rank ? search_for_gpus() : std::vector<Gpu>();
  if (!gpus.ok()) {
    return gpus.status().within("--gpu-per-rank");
  }
  options.gpus = std::move(*gpus);
  return {};
}

}  // namespace weft::launcher
