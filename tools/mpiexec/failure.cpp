#include "tools/mpiexec/failure.h"

#include <cstdio>
#include <cstring>

namespace weft::launcher {

std::string Failure::line() const {
  return concat("mpiexec: ", message, '\n');
}

Failure own_failure(const Status& cause) {
  return {kExitFailure, std::string(cause.message())};
}

Failure timed_out(std::chrono::seconds limit) {
  return {kExitTimedOut, concat("the job was ended at its time limit of ", limit.count(), " s")};
}

int announce(const Failure& failure) {
  std::fputs(failure.line().c_str(), stderr);
  return failure.exit_code;
}

std::string describe_signal(int number) {
  return concat("signal ", number, " (", strsignal(number), ')');
}

}  // namespace weft::launcher
