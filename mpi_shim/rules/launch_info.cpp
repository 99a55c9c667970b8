#include "mpi_shim/rules/launch_info.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <fstream>

#include "host/base/join.h"
#include "host/bootstrap/pmi_client.h"
#include "host/bootstrap/pmix_client.h"
#include "mpi_shim/rules/error.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/memory_kinds.h"

namespace weft::mpi {
namespace {

// Programs read values into buffers of MPI_MAX_INFO_VAL bytes, and this fits every ABI's.
constexpr std::size_t kMaxValueLength = 255;

std::vector<std::string> own_command_line() {
  std::vector<std::string> words;
  std::ifstream file("/proc/self/cmdline");
  for (std::string word; std::getline(file, word, '\0');) {
    words.push_back(word);
  }
  return words;
}

// Also before MPI_Init.
std::string job_size() {
  const char* announced = launched_through_pmi() ? std::getenv("PMI_SIZE") : nullptr;
  if (announced == nullptr && launched_through_pmix()) {
    const char* of_open_mpi = std::getenv("OMPI_COMM_WORLD_SIZE");
    announced = of_open_mpi != nullptr ? of_open_mpi : std::getenv("SLURM_STEP_NUM_TASKS");
  }
  return hint(predefined::kInfoEnv, "maxprocs").value_or(announced != nullptr ? announced : "1");
}

Info describe_process(const std::vector<std::string>& words, const std::string& ranks) {
  Info info;
  const auto add = [&](const char* key, std::string_view value) {
    if (!value.empty()) {
      info.emplace_back(key, value.substr(0, kMaxValueLength));
    }
  };
  if (!words.empty()) {
    add("command", words.front());
    add("argv", join(std::span(words).subspan(1), " "));
  }
  add("maxprocs", ranks);
  if (utsname system{}; uname(&system) == 0) {
    add("host", system.nodename);
    add("arch", system.machine);
  }
  if (std::array<char, PATH_MAX> directory{}; getcwd(directory.data(), directory.size()) != nullptr) {
    add("wdir", directory.data());
  }
  add("mpi_initial_errhandler", "mpi_errors_are_fatal");
  add_memory_kinds(info);
  return info;
}

}  // namespace

void describe_launch(int world_size) {
  set_environment_info(describe_process(own_command_line(), concat(world_size)));
}

void info_create_env(Integer argc, char** argv, InfoHandle& info) {
  check_not_negative(argc, "argc");
  std::vector<std::string> words;
  for (Integer index = 0; index < argc; ++index) {
    words.emplace_back(non_null(non_null(argv, "argv")[index], "an element of argv"));
  }
  info = make_info(describe_process(words.empty() ? own_command_line() : words, job_size()));
}

}  // namespace weft::mpi
