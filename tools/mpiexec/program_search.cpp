#include "tools/mpiexec/program_search.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

namespace weft::launcher {
namespace {

std::vector<std::string> candidates(const std::string& name, std::string_view after_path) {
  if (name.empty() || name.find('/') != std::string::npos) {
    return {name};
  }
  const char* variable = std::getenv("PATH");
  std::istringstream directories(concat(variable != nullptr ? variable : "/usr/bin:/bin", after_path));
  std::vector<std::string> paths;
  for (std::string directory; std::getline(directories, directory, ':');) {
    paths.push_back(concat(directory.empty() ? "." : directory, '/', name));
  }
  return paths;
}

// Why `path` cannot be executed, as an errno; 0 if it can.
int obstacle(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0) {
    return ENOENT;
  }
  if (S_ISDIR(file.st_mode)) {
    return EISDIR;
  }
  return access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

}  // namespace

std::optional<Failure> locate(Program& program) {
  int cause = ENOENT;
  for (const std::string& path : candidates(program.arguments.front(), ":.")) {
    const int error_number = obstacle(path);
    if (error_number == 0) {
      program.path = path;
      return std::nullopt;
    }
    if (cause == ENOENT) {
      cause = error_number;
    }
  }
  return cannot_execute(program, cause);
}

std::optional<std::string> find_on_path(const std::string& name) {
  for (const std::string& path : candidates(name, "")) {
    if (obstacle(path) == 0) {
      return path;
    }
  }
  return std::nullopt;
}

Failure cannot_execute(const Program& program, int error_number) {
  const std::string start = concat("cannot run ", quote(program.arguments.front()), ": ");
  if (error_number == ENOENT) {
    return {kExitNotFound, start + (program.path.empty() ? "no such program" : "its interpreter is missing")};
  }
  const char* hint = error_number == ENOEXEC ? " (a script needs a '#!' line)" : "";
  return {kExitNotExecutable, concat(start, std::generic_category().message(error_number), hint)};
}

}  // namespace weft::launcher
