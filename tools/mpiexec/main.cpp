#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "tools/mpiexec/gpu_search.h"
#include "tools/mpiexec/guardian.h"
#include "tools/mpiexec/job.h"
#include "tools/mpiexec/options.h"
#include "tools/mpiexec/program_search.h"

namespace weft::launcher {
namespace {

// If one of the three were closed, a pipe or socket of ours would take its number.
void fill_standard_descriptors() {
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(number, F_GETFD) < 0) {
      open("/dev/null", O_RDWR);
    }
  }
}

int launch(Options& options) {
  for (Program& program : options.programs) {
    if (const std::optional<Failure> failure = locate(program)) {
      return announce(*failure);
    }
  }
  if (options.gpu_per_rank) {
    Result<std::vector<Gpu>> gpus = search_for_gpus();
    if (!gpus.ok()) {
      return announce(own_failure(gpus.status().within("--gpu-per-rank")));
    }
    options.gpus = std::move(*gpus);
  }
  const Signals signals;
  return run_guarded(signals,
                     [&](Descriptor lifeline) { return run_job(options, signals, std::move(lifeline)); });
}

int run(const std::vector<std::string>& words) {
  fill_standard_descriptors();
  Result<Options> options = parse_options(words);
  if (!options.ok()) {
    return announce({kExitUsage, concat(options.status().message(), " (see 'mpiexec --help')")});
  }
  if (options->action == Options::Action::kRun) {
    return launch(*options);
  }
  const std::string_view text =
      options->action == Options::Action::kHelp ? help_text() : "mpiexec (Weft) " WEFT_VERSION "\n";
  std::fwrite(text.data(), 1, text.size(), stdout);
  return 0;
}

}  // namespace
}  // namespace weft::launcher

int main(int argc, char** argv) {
  return weft::launcher::run({argv + 1, argv + argc});
}
