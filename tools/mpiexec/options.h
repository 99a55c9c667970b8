#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/status.h"
#include "host/topology/gpu.h"
#include "tools/mpiexec/placement_flags.h"

namespace weft::launcher {

using Environment = std::vector<std::string>;  // NAME=value

// What starts the ranks.
enum class Engine : std::uint8_t { kOwn, kSlurm, kHydra, kOpenMpi };

std::string name_of(Engine engine);
std::optional<Engine> engine_named(std::string_view name);

// One part of the command line, between colons.
struct Program {
  int rank_count = 1;
  bool has_count = false;  // on the command line
  Environment variables;
  std::vector<std::string> arguments;  // the first is the program's name, as typed
  std::string folder;                  // in which it starts, unless that is empty
  std::string path;                    // where that name was found
};

struct Options {
  enum class Action : std::uint8_t { kRun, kHelp, kVersion };

  Action action = Action::kRun;
  std::optional<Engine> engine;
  std::optional<std::string> host_list;
  std::optional<std::string> hostfile;
  Placement placement;
  bool gpu_per_rank = false;
  bool hide_other_gpus = false;
  std::chrono::seconds grace_period{2};
  bool has_grace_period = false;  // on the command line
  bool keeps_going = false;
  // Set if a rank has started this job: that rank's launcher, whose CPUs the job may use, or 0.
  std::optional<pid_t> spawned_beside;
  std::chrono::seconds time_limit{0};  // 0 means none
  std::optional<std::string> memory_kinds;
  Environment variables;             // of all programs
  std::vector<std::string> ignored;  // Open MPI's parameters
  std::vector<Program> programs;
  std::vector<Gpu> gpus;  // those that were found for `gpu_per_rank`

  int rank_count() const;
};

// `words` is the command line without the launcher's own name.
Result<Options> parse_options(std::span<const std::string> words);

std::string_view help_text();

}  // namespace weft::launcher
