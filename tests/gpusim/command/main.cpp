// gpusim: runs a command with the stand-in CUDA libraries preloaded.

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/machine.h"

namespace weft::gpusim {
namespace {

constexpr const char* kHelp =
    R"(Usage: gpusim [OPTION...] COMMAND [ARGUMENT...]

Runs a command, and its children, on simulated GPUs that interpret PTX.
CUDA programs must be linked with -cudart shared and hold PTX for compute_90 or lower.

  --devices N          the number of GPUs, 1 to 64 (default 1)
  --multiprocessors N  the multiprocessors of each, 1 to 256 (default 4)
  --no-peer-access     the GPUs cannot map each other's memory
  --lose-peer-writes   they can, but writes through an IPC mapping never reach the other GPU
  --help               print this text

Example:
  gpusim --devices 4 mpiexec -n 4 ./program
)";

struct Options {
  std::int64_t devices = kDefaultDevices;
  std::int64_t multiprocessors = kDefaultMultiprocessors;
  PeerAccess peer_access = PeerAccess::kWorking;
  char** command = nullptr;
};

[[noreturn]] void refuse(std::string_view reason) {
  complain(concat(reason, " (see gpusim --help)"));
  std::exit(2);
}

std::int64_t parse_count(std::string_view option, const char* text, int most) {
  if (text == nullptr) {
    refuse(concat(option, " needs a number"));
  }
  const auto count = parse_integer(text);
  if (!count || *count < 1 || *count > most) {
    refuse(concat(option, " takes a number from 1 to ", most, ", not ", quote(text)));
  }
  return *count;
}

Options parse_options(char** next) {
  Options options;
  while (*next != nullptr && **next == '-') {
    const std::string_view option = *next++;
    if (option == "--") {
      break;
    }
    if (option == "--help" || option == "-h") {
      std::fputs(kHelp, stdout);
      std::exit(0);
    } else if (option == "--devices") {
      options.devices = parse_count(option, *next++, kMostDevices);
    } else if (option == "--multiprocessors") {
      options.multiprocessors = parse_count(option, *next++, kMostMultiprocessors);
    } else if (option == "--no-peer-access") {
      options.peer_access = PeerAccess::kNone;
    } else if (option == "--lose-peer-writes") {
      options.peer_access = PeerAccess::kLosesWrites;
    } else {
      refuse(concat("unknown option ", quote(option)));
    }
  }
  if (*next == nullptr) {
    refuse("no command to run");
  }
  options.command = next;
  return options;
}

std::string library_folder() {
  char* program = realpath("/proc/self/exe", nullptr);
  const std::string path = program != nullptr ? program : "";
  std::free(program);
  return path.substr(0, path.rfind("/bin/")) + "/tests/gpusim/lib";
}

void prepend(const char* variable, const std::string& value) {
  const char* old = std::getenv(variable);
  setenv(variable, (old != nullptr && *old != '\0' ? concat(value, ':', old) : value).c_str(), 1);
}

// Preloading wins over a program's RPATH. LD_PRELOAD cannot hold a path with a space, so it gets bare names
// then, which the loader finds through LD_LIBRARY_PATH.
void preload(const std::string& folder, const char* library) {
  const std::string path = concat(folder, '/', library);
  if (access(path.c_str(), R_OK) != 0) {
    complain(concat("cannot read ", path, ": ", std::strerror(errno)));
    std::exit(1);
  }
  prepend("LD_PRELOAD", path.find(' ') == std::string::npos ? path : library);
}

int run(const Options& options) {
  const std::string folder = library_folder();
  prepend("LD_LIBRARY_PATH", folder);
  preload(folder, "libcuda.so.1");
  preload(folder, "libcudart.so.13");
  // AddressSanitizer wants to be loaded first, but the libraries define nothing that it intercepts.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  setenv(kDevicesVariable, concat(options.devices).c_str(), 1);
  setenv(kMultiprocessorsVariable, concat(options.multiprocessors).c_str(), 1);
  setenv(kPeerAccessVariable, concat(static_cast<int>(options.peer_access)).c_str(), 1);

  execvp(options.command[0], options.command);
  const int cause = errno;
  complain(concat("cannot run ", quote(options.command[0]), ": ", std::strerror(cause)));
  return cause == ENOENT ? 127 : 126;
}

}  // namespace
}  // namespace weft::gpusim

int main(int /*argc*/, char** argv) {
  return weft::gpusim::run(weft::gpusim::parse_options(argv + 1));
}
