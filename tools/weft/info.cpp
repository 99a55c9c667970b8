#include "tools/weft/info.h"

#include <unistd.h>

#include <cstdlib>

#include "host/kernels/kernels.h"
#include "host/settings/settings.h"
#include "host/topology/machine.h"
#include "runtime/instance.h"
#include "runtime/ucx_module.h"
#include "tools/common/redirection.h"
#include "tools/weft/exit_code.h"
#include "tools/weft/machine_report.h"
#include "tools/weft/path_report.h"
#include "tools/weft/table.h"
#include "tools/weft/trial.h"
#include "tools/weft/trial_job.h"

namespace weft::tools {
namespace {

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

}  // namespace

int show_info(std::span<const std::string_view> arguments) {
  if (arguments.empty()) {
    return exit_code_of(print_info());
  }
  const std::string_view flag = arguments.size() == 1 ? arguments.back() : "";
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
  return usage_error("unexpected argument " + quote(arguments.back()));
}

}  // namespace weft::tools
