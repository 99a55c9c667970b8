#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "host/kernels/kernels.h"
#include "host/settings/settings.h"
#include "runtime/instance.h"

namespace weft {
namespace {

constexpr int kUsageError = 2;
constexpr std::string_view kUsage = R"(usage: weft info [--markdown]

Shows what this build of Weft can do, and every setting with its present value.

  --markdown   print only the table of settings and their defaults, as the manual has it

example: WEFT_TRANSPORT=ucx weft info
)";

void print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
}

void print_markdown() {
  print("| setting | default | values | same in all ranks | meaning |\n|---|---|---|---|---|\n");
  for (const SettingInfo& setting : all_settings()) {
    print(concat("| `", setting.name, "` | ", setting.value_in({}), " | ", setting.allowed_values(), " | ",
                 setting.must_agree ? "yes" : "", " | ", setting.help, " |\n"));
  }
}

int print_info() {
  std::vector<std::string> warnings;
  Result<Settings> settings = read_settings(environ, warnings);
  for (const std::string& warning : warnings) {
    report(warning);
  }
  if (!settings.ok()) {
    report(settings.status().message());
    return EXIT_FAILURE;
  }

  const auto yes_or_no = [](bool present) { return present ? "yes\n" : "no\n"; };
  print(concat("Weft ", runtime::version(), "\n\n"));
  print(concat("GPU buffers (CUDA):  ", yes_or_no(runtime::built_with_gpu_support())));
  print(concat("several nodes (UCX): ", yes_or_no(WEFT_HAVE_UCX != 0)));
  print(concat("CPU binding (hwloc): ", yes_or_no(WEFT_HAVE_HWLOC != 0)));
  print(concat("host reductions:     ", kernels().name, '\n'));
  for (const SettingInfo& setting : all_settings()) {
    const char* text = std::getenv(std::string(setting.name).c_str());
    const bool shows_text = setting.kind == SettingInfo::Kind::kText && text != nullptr;
    print(concat('\n', setting.name, '=', shows_text ? quote(text) : setting.value_in(*settings), "  (",
                 setting.allowed_values(), ")\n  ", setting.help, '\n'));
  }
  return EXIT_SUCCESS;
}

int run(const std::vector<std::string_view>& arguments) {
  if (arguments.empty() || arguments.back() == "--help" || arguments.back() == "-h") {
    print(kUsage);
    return arguments.empty() ? kUsageError : EXIT_SUCCESS;
  }
  const std::string_view command = arguments.front();
  if (command != "info") {
    const bool is_planned = command == "doctor" || command == "tune" || command == "join";
    report(concat(quote(command), is_planned ? " is not implemented yet" : " is not a command",
                  "; see 'weft --help'"));
    return kUsageError;
  }
  if (arguments.size() == 1) {
    return print_info();
  }
  if (arguments.size() == 2 && arguments.back() == "--markdown") {
    print_markdown();
    return EXIT_SUCCESS;
  }
  report(concat("unexpected argument ", quote(arguments.back()), "; see 'weft --help'"));
  return kUsageError;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  return weft::run({argv + 1, argv + argc});
}
