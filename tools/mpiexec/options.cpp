#include "tools/mpiexec/options.h"

#include <algorithm>
#include <cstdlib>
#include <initializer_list>

namespace weft::launcher {
namespace {

// Far beyond what one node can run; it keeps sums of counts within an int.
constexpr int kMaxRanks = 1 << 20;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

class Parser {
 public:
  explicit Parser(std::span<const std::string> words) : words_(words) {}

  Result<Options> parse() {
    // MPICH's and Open MPI's launchers read this too.
    if (const char* limit = std::getenv("MPIEXEC_TIMEOUT"); limit != nullptr && *limit != '\0') {
      WEFT_TRY(parse_seconds("MPIEXEC_TIMEOUT", limit, options_.time_limit));
    }
    do {
      WEFT_TRY(parse_program());
    } while (options_.action == Options::Action::kRun && skip(":"));
    if (options_.action == Options::Action::kRun && options_.hide_other_gpus && !options_.gpu_per_rank) {
      return error(Code::kInvalidArgument, "--hide-other-gpus needs --gpu-per-rank");
    }
    return options_;
  }

 private:
  std::string_view take() {
    const std::string_view word = words_.front();
    words_ = words_.subspan(1);
    return word;
  }

  bool skip(std::string_view word) {
    const bool is_next = !words_.empty() && words_.front() == word;
    if (is_next) {
      take();
    }
    return is_next;
  }

  Status parse_program() {
    Program program;
    while (!skip("--") && !words_.empty() && words_.front().starts_with('-')) {
      WEFT_TRY(parse_flag(take(), program));
      if (options_.action != Options::Action::kRun) {
        return {};
      }
    }
    while (!words_.empty() && words_.front() != ":") {
      program.arguments.emplace_back(take());
    }
    if (program.arguments.empty()) {
      return error(Code::kInvalidArgument, "no program to run",
                   options_.programs.empty() ? "" : " after ':'");
    }
    options_.programs.push_back(std::move(program));
    if (options_.rank_count() > kMaxRanks) {
      return error(Code::kInvalidArgument, "a job has at most ", kMaxRanks, " ranks");
    }
    return {};
  }

  // Other launchers disagree on one dash or two, so every flag takes either.
  Status parse_flag(std::string_view word, Program& program) {
    const std::string_view flag = word.substr(0, word.find('='));
    const std::string_view name = flag.substr(flag.starts_with("--") ? 2 : 1);
    if (is_one_of(name, {"n", "np"})) {
      return parse_count(flag, value_of(word), program);
    }
    if (name == "bind-to") {
      return parse_binding(flag, value_of(word));
    }
    if (name == "grace") {
      return parse_seconds(flag, value_of(word), options_.grace_period);
    }
    if (name == "timeout") {
      return parse_seconds(flag, value_of(word), options_.time_limit);
    }
    if (name == "memory-alloc-kinds") {
      options_.memory_kinds = value_of(word);
      return {};
    }
    if (is_one_of(name, {"H", "host", "hosts", "hostfile", "machinefile", "f"})) {
      return error(Code::kUnsupported, flag,
                   ": host lists are not supported yet; all ranks run on this node");
    }
    const bool is_switch = flag == word;
    if (is_switch && is_one_of(name, {"h", "help"})) {
      options_.action = Options::Action::kHelp;
    } else if (is_switch && is_one_of(name, {"V", "version"})) {
      options_.action = Options::Action::kVersion;
    } else if (is_switch && name == "gpu-per-rank") {
      options_.gpu_per_rank = true;
    } else if (is_switch && name == "hide-other-gpus") {
      options_.hide_other_gpus = true;
    } else if (!is_switch || !is_one_of(name, {"oversubscribe", "allow-run-as-root"})) {
      return error(Code::kInvalidArgument, "unknown option ", quote(word));
    }
    return {};
  }

  std::string_view value_of(std::string_view word) {
    if (const std::size_t equals = word.find('='); equals != std::string_view::npos) {
      return word.substr(equals + 1);
    }
    return words_.empty() ? std::string_view() : take();
  }

  static Status parse_count(std::string_view flag, std::string_view value, Program& program) {
    const std::optional<std::int64_t> count = parse_integer(value);
    if (!count || *count < 1 || *count > kMaxRanks) {
      return error(Code::kInvalidArgument, flag, " needs a number of ranks from 1 to ", kMaxRanks, ", not ",
                   quote(value));
    }
    program.rank_count = static_cast<int>(*count);
    return {};
  }

  static Status parse_seconds(std::string_view flag, std::string_view value, std::chrono::seconds& result) {
    // poll() counts milliseconds in an int.
    constexpr int kMostSeconds = 2'000'000;

    const std::optional<std::int64_t> seconds = parse_integer(value);
    if (!seconds || *seconds < 0 || *seconds > kMostSeconds) {
      return error(Code::kInvalidArgument, flag, " needs a number of seconds from 0 to ", kMostSeconds,
                   ", not ", quote(value));
    }
    result = std::chrono::seconds(*seconds);
    return {};
  }

  Status parse_binding(std::string_view flag, std::string_view value) {
    if (value != "none") {
      return error(Code::kInvalidArgument, flag, " takes only 'none', not ", quote(value),
                   "; without it each rank is bound to its share of the cores");
    }
    options_.bind = false;
    return {};
  }

  std::span<const std::string> words_;
  Options options_;
};

}  // namespace

int Options::rank_count() const {
  int total = 0;
  for (const Program& program : programs) {
    total += program.rank_count;
  }
  return total;
}

Result<Options> parse_options(std::span<const std::string> words) {
  return Parser(words).parse();
}

std::string_view help_text() {
  return R"(Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [-n N] PROGRAM [ARGUMENT]...]...

Runs an MPI job on this node. The program may be built for Weft, MPICH, Intel MPI
or Open MPI: it runs on Weft's library.

Options:
  -n N, -np N          start N ranks of the program (default 1)
  --bind-to none       do not bind each rank to its share of the cores
  --grace SECONDS      how long ranks have to end by themselves after a failure (2)
  --timeout SECONDS    end the job after this long (MPIEXEC_TIMEOUT; 0 is never)
  --gpu-per-rank       make a GPU each rank's device 0, and run the rank near it
  --hide-other-gpus    with that, let a rank see no other GPU
  -memory-alloc-kinds LIST
                       ask MPI for these kinds of memory, such as cuda:device
  --oversubscribe      accepted; more ranks than cores need no flag
  --allow-run-as-root  accepted; root needs no flag
  -h, --help           print this text
  -V, --version        print the version

Examples:
  mpiexec -n 4 ./solver input.dat
  mpiexec -n 8 --gpu-per-rank ./gpu_solver
  mpiexec -n 1 ./server : -n 3 python3 client.py

Rank 0 reads standard input. The exit code is that of the first rank to fail
(128 + N for signal N), or 0.
)";
}

}  // namespace weft::launcher
