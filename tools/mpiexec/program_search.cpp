#include "tools/mpiexec/program_search.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "host/base/argument_vector.h"
#include "host/base/split.h"

namespace weft::launcher {
namespace {

std::vector<std::string> candidates(const std::string& name, std::string_view after_path) {
  if (name.empty() || name.find('/') != std::string::npos) {
    return {name};
  }
  const char* variable = std::getenv("PATH");
  const std::string directories = concat(variable != nullptr ? variable : "/usr/bin:/bin", after_path);
  std::vector<std::string> paths;
  for (const std::string& directory : split_at(directories, ':')) {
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
  std::vector<std::string> paths = candidates(program.arguments.front(), ":.");
  std::error_code unknown;
  if (!program.folder.empty() && !std::filesystem::is_directory(program.folder, unknown)) {
    return Failure{kExitUsage, concat("-wdir is ", quote(program.folder), ", which is not a folder")};
  }
  // A relative path is first taken from where the program starts.
  if (const std::string last = paths.back(); !program.folder.empty() && !last.starts_with('/')) {
    paths.insert(paths.end() - 1, concat(program.folder, '/', last));
  }
  int cause = ENOENT;
  for (const std::string& path : paths) {
    const int error_number = obstacle(path);
    if (error_number == 0) {
      program.path = program.folder.empty() ? path : std::filesystem::absolute(path, unknown).string();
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

int execute(const Program& program, const Environment& environment) {
  if (program.folder.empty() || chdir(program.folder.c_str()) == 0) {
    execve(program.path.c_str(), argument_vector(program.arguments).data(),
           argument_vector(environment).data());
  }
  return errno;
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
