#pragma once

#include <chrono>
#include <string>

#include "host/base/status.h"

namespace weft::launcher {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kExitTimedOut = 110;  // ETIMEDOUT
// The shell's conventions.
constexpr int kExitNotExecutable = 126;
constexpr int kExitNotFound = 127;
constexpr int kExitSignalBase = 128;

// Why a job did not succeed: the launcher's one message, and its exit code.
struct Failure {
  int exit_code = kExitFailure;
  std::string message;
  std::string last_words;  // of a rank that has aborted; they take the message's place

  // As the user sees it, with a newline.
  std::string line() const;
};

// What the launcher says, as the user sees it, with a newline.
std::string own_line(std::string_view message);

// A failure of the launcher itself.
Failure own_failure(const Status& cause);

Failure timed_out(std::chrono::seconds limit);

// What the ranks below this process are doing, as lines of text. It is empty if none can be asked.
std::string examine_own_job();

// Writes the message to standard error and returns the exit code.
int announce(const Failure& failure);

// Such as "signal 11 (Segmentation fault)".
std::string describe_signal(int number);

}  // namespace weft::launcher
