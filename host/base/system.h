#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace weft {

// Facts about this process and its machine.

std::uint64_t random_bits();
// Tells this process from all others, also in other containers, and from its forked children.
std::uint64_t process_token();
std::string host_name();
// The first line of a small file, such as one in /proc; empty if it cannot be read.
std::string first_line(const std::string& path);
// Each as NAME=value.
std::vector<std::string> own_environment();
// Empty if it is unset.
std::string text_in_environment(const char* name);
// Unless it is unset, or is no number from 0 to `most`.
std::optional<int> number_in_environment(const char* name, int most = INT32_MAX);

// The front of /proc/PID/stat. All are false or 0 for a process that is unknown.
struct ProcessState {
  pid_t parent = 0;
  bool is_stopped = false;  // by a signal or a debugger
  bool is_exiting = false;
};
ProcessState state_of_process(pid_t process);
// The parent of any process; 0 if it is unknown.
pid_t parent_of(pid_t process);
// As a shell gives it, for a status from waitpid().
int shell_exit_code(int wait_status);
bool is_pipe(int descriptor);
// Identifies this process's namespace of one kind ("pid", "net"); 0 if unknown.
std::uint64_t namespace_id(const char* kind);
// The same in processes that can reach each other's local sockets.
std::string machine_identity();
// The tightest limit that a control group sets on CPU time, in CPUs. `root` is where the file system starts.
std::optional<double> cpu_quota(const std::string& root = "");

}  // namespace weft
