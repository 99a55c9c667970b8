#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "host/base/join.h"
#include "tools/mpiexec/as_rank.h"
#include "tools/mpiexec/engine.h"
#include "tools/mpiexec/environment.h"
#include "tools/mpiexec/gpu_search.h"
#include "tools/mpiexec/guardian.h"
#include "tools/mpiexec/job.h"
#include "tools/mpiexec/options.h"
#include "tools/mpiexec/program_search.h"
#include "tools/mpiexec/time_limit.h"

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

// The rank that has started this launcher may hold sockets, whose closing is how others learn of its death.
// And it is bound to its own share of the CPUs.
void part_from_spawning_rank(pid_t its_launcher) {
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    inherited.push_back(static_cast<int>(parse_integer(entry.path().filename().string()).value_or(0)));
  }
  for (const int descriptor : inherited) {
    if (descriptor > STDERR_FILENO) {
      close(descriptor);
    }
  }
  if (cpu_set_t cpus; its_launcher != 0 && sched_getaffinity(its_launcher, sizeof(cpus), &cpus) == 0) {
    sched_setaffinity(0, sizeof(cpus), &cpus);
  }
}

int run_here(Options& options) {
  leave_outer_job();
  std::ranges::for_each(options.variables, set_variable);
  for (Program& program : options.programs) {
    if (const std::optional<Failure> failure = locate(program)) {
      return announce(*failure);
    }
  }
  if (const Status found = find_gpus(options); !found.ok()) {
    return announce(own_failure(found));
  }
  const Signals signals;
  return run_guarded(signals,
                     [&](Descriptor lifeline) { return run_job(options, signals, std::move(lifeline)); });
}

int launch(Options& options, std::span<const std::string> words) {
  if (options.spawned_beside) {
    part_from_spawning_rank(*options.spawned_beside);
  } else {
    unsetenv("MPIEXEC_PARENT_PORT");
  }
  Result<Layout> layout = lay_out(options);
  Result<FoundEngine> engine = layout.ok() ? choose_engine(options, *layout) : layout.status();
  if (!engine.ok()) {
    return announce({kExitUsage, std::string(engine.status().message())});
  }
  if (!options.ignored.empty()) {
    report("Open MPI's parameters have no effect: " + quote(join(options.ignored, ", ")));
  }
  if (engine->kind == Engine::kOwn) {
    return run_here(options);
  }
  const std::optional<int> exit_code =
      options.time_limit.count() != 0 ? fork_with_time_limit(options.time_limit) : std::nullopt;
  return exit_code ? *exit_code : announce(hand_over(*engine, options, *layout, words));
}

int run(const std::vector<std::string>& words) {
  fill_standard_descriptors();
  if (!words.empty() && words.front() == kAsRank) {
    return become_rank(std::span(words).subspan(1));
  }
  Result<Options> options = parse_options(words);
  if (!options.ok()) {
    return announce({kExitUsage, concat(options.status().message(), " (see 'mpiexec --help')")});
  }
  if (options->action == Options::Action::kRun) {
    return launch(*options, words);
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
