#include "tools/mpiexec/failure.h"

#include <cstdio>
#include <cstring>

#include "host/base/text.h"

namespace weft::launcher {

int announce(const Failure& failure) {
  std::fputs(concat("mpiexec: ", failure.message, '\n').c_str(), stderr);
  return failure.exit_code;
}

std::string describe_signal(int number) {
  return concat("signal ", number, " (", strsignal(number), ')');
}

}  // namespace weft::launcher
