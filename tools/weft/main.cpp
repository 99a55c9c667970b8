#include <algorithm>
#include <array>
#include <vector>

#include "tools/weft/checkup.h"
#include "tools/weft/exit_code.h"
#include "tools/weft/help.h"
#include "tools/weft/info.h"
#include "tools/weft/job_report.h"
#include "tools/weft/join.h"
#include "tools/weft/table.h"
#include "tools/weft/tune.h"

namespace weft::tools {
namespace {

using Arguments = std::span<const std::string_view>;

int doctor(Arguments arguments) {
  if (arguments.empty()) {
    return check_machine() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  if (arguments.size() > 1) {
    return usage_error("unexpected argument " + quote(arguments.back()));
  }
  if (arguments.front() == "--jobs") {
    list_jobs();
    return EXIT_SUCCESS;
  }
  return exit_code_of(report_on_job(arguments.front()));
}

struct Command {
  std::string_view name;
  std::string_view help;
  int (*run)(Arguments arguments);
};

constexpr std::array kCommands{
    Command{"info", kInfoHelp, show_info},
    Command{"doctor", kDoctorHelp, doctor},
    Command{"join", kJoinHelp, serve_join},
    Command{"tune", kTuneHelp, tune},
};

int run(Arguments arguments) {
  if (arguments.empty()) {
    print(kOverview);
    return kUsageError;
  }
  const auto* const command = std::ranges::find(kCommands, arguments.front(), &Command::name);
  const bool is_known = command != kCommands.end();
  if (arguments.back() == "--help" || arguments.back() == "-h") {
    print(is_known ? command->help : kOverview);
    return EXIT_SUCCESS;
  }
  return is_known ? command->run(arguments.subspan(1))
                  : usage_error(quote(arguments.front()) + " is not a command");
}

}  // namespace
}  // namespace weft::tools

int main(int argc, char** argv) {
  return weft::tools::run(std::vector<std::string_view>(argv + 1, argv + argc));
}
