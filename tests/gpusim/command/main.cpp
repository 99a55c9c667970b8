// gpusim: runs a command with the stand-in CUDA libraries preloaded.

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/settings.h"

namespace weft::gpusim {
namespace {

constexpr const char* kHelp =
    R"(Usage: gpusim [OPTION...] COMMAND [ARGUMENT...]

Runs a command, and its children, on simulated GPUs that interpret PTX.
CUDA programs must be linked with -cudart shared and hold PTX for compute_90 or lower.

  --devices N          the number of GPUs, 1 to 64 (default 1)
  --multiprocessors N  the multiprocessors of each, 1 to 256 (default 4)
  --memory BYTES       the memory of each, which all processes share; K, M or G may follow (default 4G)
  --seed N             chooses how work is delayed; 0 delays nothing (default 1)
  --patience SECONDS   work that makes no progress for so long is a deadlock; 0 waits for ever (default 120)
  --early-uploads      a cudaMemcpy from pageable memory returns well before its data lands
  --time-slices        kernels of different processes on one GPU take turns
  --no-peer-access     the GPUs cannot map each other's memory
  --lose-peer-writes   they can, but writes through an IPC mapping never reach the other GPU
  --multicast          the GPUs have multicast objects, as behind an NVSwitch
  --fail-multicast-binding
                       they have, but the last GPU of an object cannot bind memory to it
  --lose-multicast-writes
                       they have, but multimem.st reaches only the GPU that runs it
  --no-native-atomics  a kernel's atomic on another GPU's memory, or on the host's, is an error
  --reorder-rdma-writes
                       running kernels see a network card's writes late and out of order, until a flush
  --check-ordering     data that blocks share without release and acquire is an error
  --help               print this text

Example:
  gpusim --devices 4 mpiexec -n 4 ./program
)";

struct Options {
  std::map<const Setting*, std::int64_t> values;
  char** command = nullptr;
};

[[noreturn]] void refuse_usage(std::string_view reason) {
  complain(concat(reason, " (see gpusim --help)"));
  std::exit(2);
}

// A number, which K, M or G multiplies by a power of 1024.
std::optional<std::int64_t> parse_scaled(std::string_view text) {
  const std::size_t suffix =
      text.empty() ? std::string_view::npos : std::string_view("KMG").find(text.back());
  if (suffix == std::string_view::npos) {
    return parse_integer(text);
  }
  const auto number = parse_integer(text.substr(0, text.size() - 1));
  std::int64_t scaled = 0;
  if (!number || __builtin_mul_overflow(*number, std::int64_t{1024} << (10 * suffix), &scaled)) {
    return std::nullopt;
  }
  return scaled;
}

std::int64_t parse_number(const NumberOption& option, const char* text) {
  if (text == nullptr) {
    refuse_usage(concat(option.name, " needs a number"));
  }
  const Setting& setting = *option.setting;
  const auto number = parse_scaled(text);
  if (!number || *number < setting.least || *number > setting.most) {
    refuse_usage(concat(option.name, " takes a number from ", setting.least, " to ", setting.most, ", not ",
                        quote(text)));
  }
  return *number;
}

template <class Option, std::size_t kCount>
const Option* find_option(const Option (&options)[kCount], std::string_view name) {
  for (const Option& option : options) {
    if (option.name == name) {
      return &option;
    }
  }
  return nullptr;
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
    } else if (const NumberOption* number = find_option(kNumberOptions, option)) {
      options.values[number->setting] = parse_number(*number, *next++);
    } else if (const FlagOption* flag = find_option(kFlagOptions, option)) {
      options.values[flag->setting] = flag->value;
    } else {
      refuse_usage(concat("unknown option ", quote(option)));
    }
  }
  if (*next == nullptr) {
    refuse_usage("no command to run");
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

// The command's process keeps the file open, and its children reach it there, so nothing is left behind.
void create_shared_file(const char* variable, const char* name) {
  const int descriptor = memfd_create(name, 0);
  if (descriptor < 0) {
    complain(concat("memfd_create failed: ", std::strerror(errno)));
    std::exit(1);
  }
  setenv(variable, concat("/proc/", getpid(), "/fd/", descriptor).c_str(), 1);
}

int run(const Options& options) {
  const std::string folder = library_folder();
  prepend("LD_LIBRARY_PATH", folder);
  preload(folder, "libcuda.so.1");
  preload(folder, "libcudart.so.13");
  // AddressSanitizer wants to be loaded first, but the libraries define nothing that it intercepts.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
  for (const auto& [setting, value] : options.values) {
    setenv(setting->variable, concat(value).c_str(), 1);
  }
  create_shared_file(kLedgerVariable, kLedgerName);
  create_shared_file(kHistoryVariable, kHistoryName);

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
