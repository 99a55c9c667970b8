#include <unistd.h>

#include <cstdlib>

#include "host/kernels/kernels.h"
#include "host/settings/settings.h"
#include "host/topology/machine.h"
#include "runtime/instance.h"
#include "runtime/ucx_module.h"
#include "tools/common/redirection.h"
#include "tools/weft/checkup.h"
#include "tools/weft/job_report.h"
#include "tools/weft/join.h"
#include "tools/weft/machine_report.h"
#include "tools/weft/path_report.h"
#include "tools/weft/table.h"
#include "tools/weft/trial.h"
#include "tools/weft/trial_job.h"
#include "tools/weft/tune.h"

namespace weft::tools {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kUsage = R"(usage: weft info [--env | --machine | --markdown]
       weft doctor [JOB | --jobs]
       weft join -n CLIENTS --key-file FILE [--listen HOST[:PORT]] [--timeout SECONDS]
       weft tune [-n RANKS] [--gpu] [--largest SIZE] FILE

info shows what this build of Weft can do, the machine, the path of each kind of transfer,
and every setting with its present value. To find the paths of GPU memory it runs a
job of two ranks on the first two GPUs; CUDA_VISIBLE_DEVICES chooses others.

  --env        print only the shell commands after which programs load Weft under any launcher
  --machine    print only the processors, network cards and GPUs, and run no job
  --markdown   print only the table of settings and their defaults, as the manual has it

doctor checks this machine for what stops jobs or slows them down, and says how to fix it.

  JOB          show instead what each rank of a running job waits for; JOB is the process id of
               its launcher or of a rank, or its number in Slurm
  --jobs       list the jobs that have ranks on this machine

join makes one MPI job of several that are launched separately. It prints its address, for
each job's 'mpiexec --join ADDRESS --client NUMBER --key-file FILE', and ends when they have.

  -n CLIENTS            so many jobs, numbered from 0
  --key-file FILE       the key that they share; it is made if it does not exist
  --listen HOST[:PORT]  where to listen (default: any port of this machine's first interface)
  --timeout SECONDS     how long to wait for all of them (default 600)

tune times the algorithms of the collectives on host memory, and writes the fastest to
FILE, for WEFT_TUNING_FILE. It keeps the file's rules for teams of other sizes.

  -n RANKS        run so many ranks on this machine; leave it out under a launcher
  --gpu           time stream-ordered calls instead, Weft's against NCCL's, with a GPU for each rank
  --largest SIZE  the most bytes in one rank's buffer (default 16M)

examples: WEFT_TRANSPORT=ucx weft info
          source <(weft info --env); srun --mpi=pmi2 ./app
          weft doctor $(pgrep -n mpiexec)
          weft tune -n 8 weft.tuning
)";

int exit_code_of(const Status& outcome) {
  if (!outcome.ok()) {
    report(outcome.message());
  }
  return outcome.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

void print_markdown() {
  print("| setting | default | values | same in all ranks | meaning |\n|---|---|---|---|---|\n");
  for (const SettingInfo& setting : all_settings()) {
    print(concat("| `", setting.name, "` | ", setting.value_in({}), " | ", setting.allowed_values(), " | ",
                 setting.must_agree ? "yes" : "", " | ", setting.help, " |\n"));
  }
}

void print_build(const Settings& settings) {
  const auto yes_or_no = [](bool present) { return present ? "yes\n" : "no\n"; };
  print(concat("Weft ", runtime::version(), "\n\n"));
  print(concat("GPU buffers (CUDA):  ", yes_or_no(runtime::built_with_gpu_support())));
  print(concat("several nodes (UCX): ", yes_or_no(runtime::check_ucx_loads(settings).ok())));
  print(concat("CPU binding (hwloc): ", yes_or_no(has_hwloc())));
  print(concat("host reductions:     ", kernels().name, '\n'));
}

Status print_redirection(std::string_view indent) {
  Result<std::vector<std::string>> variables = redirecting_variables();
  WEFT_TRY(variables.status());
  for (const std::string& variable : *variables) {
    const std::size_t value = variable.find('=') + 1;
    std::string line = concat(indent, "export ", variable.substr(0, value), '\'');
    for (const char character : variable.substr(value)) {
      line += character == '\'' ? "'\\''" : std::string(1, character);
    }
    print(line + "'\n");
  }
  return {};
}

void print_settings(const Settings& settings) {
  for (const SettingInfo& setting : all_settings()) {
    const char* text = std::getenv(std::string(setting.name).c_str());
    const bool shows_text = setting.kind == SettingInfo::Kind::kText && text != nullptr;
    print(concat('\n', setting.name, '=', shows_text ? quote(text) : setting.value_in(settings), "  (",
                 setting.allowed_values(), ")\n  ", setting.help, '\n'));
  }
}

Status print_info() {
  std::vector<std::string> warnings;
  Result<Settings> settings = read_settings(environ, warnings);
  for (const std::string& warning : warnings) {
    report(warning);
  }
  WEFT_TRY(settings.status());
  print_build(*settings);
  print("\nTo run programs that were built for another MPI under srun --mpi=pmi2, or another launcher:\n");
  WEFT_TRY(print_redirection("  "));
  print_machine();
  Status tried = print_paths(*settings);
  print_settings(*settings);
  return tried;
}

int run(const std::vector<std::string_view>& arguments) {
  if (arguments.empty() || arguments.back() == "--help" || arguments.back() == "-h") {
    print(kUsage);
    return arguments.empty() ? kUsageError : EXIT_SUCCESS;
  }
  const std::string_view command = arguments.front();
  if (command == "tune") {
    return tune(std::span(arguments).subspan(1));
  }
  if (command == "doctor" && arguments.size() == 1) {
    return check_machine() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (command == "doctor" && arguments.size() == 2) {
    if (arguments.back() == "--jobs") {
      list_jobs();
      return EXIT_SUCCESS;
    }
    return exit_code_of(report_on_job(arguments.back()));
  }
  if (command == "join") {
    return serve_join(std::span(arguments).subspan(1));
  }
  if (command != "info" && command != "doctor") {
    report(concat(quote(command), " is not a command; see 'weft --help'"));
    return kUsageError;
  }
  if (arguments.size() == 1) {
    return exit_code_of(print_info());
  }
  const std::string_view flag = arguments.size() == 2 ? arguments.back() : "";
  if (flag == "--markdown") {
    print_markdown();
    return EXIT_SUCCESS;
  }
  if (flag == "--env") {
    return exit_code_of(print_redirection(""));
  }
  if (flag == "--machine") {
    print_machine();
    return EXIT_SUCCESS;
  }
  if (flag == kTrialFlag) {
    return exit_code_of(run_trial());
  }
  report(concat("unexpected argument ", quote(arguments.back()), "; see 'weft --help'"));
  return kUsageError;
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run({argv + 1, argv + argc});
}
