#pragma once

// Jobs that this process starts. Each gets an mpiexec of its own, as a child of this process, so it works
// under any launcher and with none.

#include <sys/types.h>

#include <string>
#include <vector>

#include "host/base/status.h"

namespace weft::runtime {

// What the ranks of such a job find in their environment: the port at which to knock, and the keeper of
// names.
constexpr const char* kParentPortVariable = "MPIEXEC_PARENT_PORT";
constexpr const char* kKeeperVariable = "MPIEXEC_NAME_KEEPER";

struct ChildProgram {
  int rank_count = 1;
  std::vector<std::string> arguments;  // the first is the program
  std::vector<std::string> flags;      // of mpiexec, for this program
};

struct ChildJob {
  std::vector<ChildProgram> programs;
  std::vector<std::string> flags;      // of mpiexec, for the whole job
  std::vector<std::string> variables;  // NAME=value, in the place of this process's own
  bool has_launcher = false;           // this process was started by one, whose CPUs the job may use
};

class Children {
 public:
  // Gives the launcher's process.
  Result<pid_t> start(const ChildJob& job);
  // A failure once the launcher has ended, since its job has then failed to knock.
  static Status check_is_running(pid_t launcher);
  // One of these two follows a start, by whether the job has come to be connected.
  void adopt(pid_t launcher) { launchers_.push_back(launcher); }
  static void end(pid_t launcher);

  // Their failures are no longer this process's.
  void forgive() { is_forgiving_ = true; }
  // Has the process wait for them when it exits, and exit with the code of one that has failed, as a launcher
  // does. Otherwise its own launcher would end before they do.
  void outlast();

 private:
  std::vector<pid_t> launchers_;
  int exit_code_ = 0;
  bool is_forgiving_ = false;
};

}  // namespace weft::runtime
