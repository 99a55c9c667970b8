#include "host/base/system.h"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

#include "host/base/text.h"

namespace weft {
namespace {

// Version 2 of control groups has "quota period" in one file, version 1 has two files.
std::optional<double> quota_in(const std::string& folder) {
  std::string limits = first_line(folder + "/cpu.max");
  if (limits.empty()) {
    limits = concat(first_line(folder + "/cpu.cfs_quota_us"), ' ', first_line(folder + "/cpu.cfs_period_us"));
  }
  const std::size_t space = limits.find(' ');
  const std::int64_t quota = parse_integer(limits.substr(0, space)).value_or(0);
  const std::int64_t period = parse_integer(limits.substr(space + 1)).value_or(0);
  if (quota <= 0 || period <= 0) {
    return std::nullopt;
  }
  return static_cast<double>(quota) / static_cast<double>(period);
}

}  // namespace

std::uint64_t random_bits() {
  std::random_device source;
  return std::uint64_t{source()} << 32 | source();
}

std::uint64_t process_token() {
  static const std::uint64_t kOfTheProgram = random_bits();
  return kOfTheProgram + static_cast<std::uint64_t>(getpid());
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string first_line(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

std::vector<std::string> own_environment() {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    environment.emplace_back(*entry);
  }
  return environment;
}

std::string text_in_environment(const char* name) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : "";
}

std::optional<int> number_in_environment(const char* name, int most) {
  const std::int64_t number = parse_integer(text_in_environment(name)).value_or(-1);
  return number >= 0 && number <= most ? std::optional(static_cast<int>(number)) : std::nullopt;
}

// The file reads "PID (NAME) STATE PARENT GROUP SESSION TERMINAL FOREGROUND FLAGS ...", and the name may hold
// any character.
ProcessState state_of_process(pid_t process) {
  constexpr unsigned kExitingFlag = 4;  // the kernel's PF_EXITING
  std::ifstream file(concat("/proc/", process, "/stat"));
  std::string text;
  std::getline(file, text, '\0');
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  std::string skipped;
  unsigned flags = 0;
  fields >> state >> parent >> skipped >> skipped >> skipped >> skipped >> flags;
  return {.parent = parent,
          .is_stopped = state == 'T' || state == 't',
          .is_exiting = (flags & kExitingFlag) != 0};
}

pid_t parent_of(pid_t process) {
  return state_of_process(process).parent;
}

int shell_exit_code(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

bool is_pipe(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 && S_ISFIFO(facts.st_mode);
}

std::uint64_t namespace_id(const char* kind) {
  struct stat facts {};
  return stat(concat("/proc/self/ns/", kind).c_str(), &facts) == 0 ? facts.st_ino : 0;
}

std::string machine_identity() {
  return concat(host_name(), ' ', first_line("/proc/sys/kernel/random/boot_id"), ' ', namespace_id("net"));
}

std::optional<double> cpu_quota(const std::string& root) {
  std::optional<double> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {  // number:controllers:path
    const std::size_t first_colon = line.find(':');
    const std::size_t second_colon = line.find(':', first_colon + 1);
    const std::string controllers = line.substr(first_colon + 1, second_colon - first_colon - 1);
    if (!controllers.empty() && concat(',', controllers, ',').find(",cpu,") == std::string::npos) {
      continue;
    }
    // A container sees its own group as the top one, and the limit of any ancestor holds too.
    for (std::string path = line.substr(second_colon + 1);; path.erase(path.rfind('/'))) {
      const std::optional<double> quota = quota_in(concat(root, "/sys/fs/cgroup/", controllers, path));
      if (quota && (!tightest || *quota < *tightest)) {
        tightest = quota;
      }
      if (!path.starts_with('/')) {
        break;
      }
    }
  }
  return tightest;
}

}  // namespace weft
