#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/status.h"
#include "host/topology/gpu.h"

namespace weft::launcher {

// One part of the command line, between colons.
struct Program {
  int rank_count = 1;
  std::vector<std::string> arguments;  // the first is the program's name, as typed
  std::string path;                    // where that name was found
};

struct Options {
  enum class Action : std::uint8_t { kRun, kHelp, kVersion };

  Action action = Action::kRun;
  bool bind = true;
  bool gpu_per_rank = false;
  bool hide_other_gpus = false;
  std::chrono::seconds grace_period{2};
  std::chrono::seconds time_limit{0};  // 0 means none
  std::optional<std::string> memory_kinds;
  std::vector<Program> programs;
  std::vector<Gpu> gpus;  // those that were found for `gpu_per_rank`

  int rank_count() const;
};

// `words` is the command line without the launcher's own name.
Result<Options> parse_options(std::span<const std::string> words);

std::string_view help_text();

}  // namespace weft::launcher
