#include "tools/mpiexec/failure.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "tools/common/examination.h"

namespace weft::launcher {

std::string Failure::line() const {
  return last_words.empty() ? own_line(message) : concat("weft: ", last_words, '\n');
}

std::string own_line(std::string_view message) {
  return concat("mpiexec: ", message, '\n');
}

Failure own_failure(const Status& cause) {
  return {kExitFailure, std::string(cause.message())};
}

Failure timed_out(std::chrono::seconds limit) {
  return {kExitTimedOut, concat("the job was ended at its time limit of ", limit.count(), " s")};
}

std::string examine_own_job() {
  Result<std::string> text = tools::examine(tools::ranks_below(getpid(), tools::find_local_ranks()));
  return text.ok() ? own_line(*text) : "";
}

int announce(const Failure& failure) {
  std::fputs(failure.line().c_str(), stderr);
  return failure.exit_code;
}

std::string describe_signal(int number) {
  return concat("signal ", number, " (", strsignal(number), ')');
}

}  // namespace weft::launcher
