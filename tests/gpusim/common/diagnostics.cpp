#include "tests/gpusim/common/diagnostics.h"

#include <unistd.h>

#include <cstdio>

namespace weft::gpusim {

void complain(std::string_view line) {
  std::fputs(concat("gpusim: ", line, '\n').c_str(), stderr);
}

void unsupported(std::string_view what) {
  complain(concat("not supported: ", what));
  std::fflush(stdout);
  _exit(kUnsupportedExitCode);
}

std::string hex(std::uint64_t number) {
  return number == 0 ? "0x0" : concat(reinterpret_cast<const void*>(number));
}

}  // namespace weft::gpusim
