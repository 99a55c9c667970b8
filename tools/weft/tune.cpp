#include "tools/weft/tune.h"

#include <unistd.h>

#include <cstdlib>

#include "coll/schedule/shape.h"
#include "coll/tuning/tuning_file.h"
#include "host/base/argument_vector.h"
#include "host/bootstrap/pmi_client.h"
#include "host/bootstrap/pmix_client.h"
#include "host/watch/last_words.h"
#include "runtime/instance.h"
#include "tools/common/prefix.h"
#include "tools/weft/exit_code.h"
#include "tools/weft/table.h"
#include "tools/weft/tuner.h"

namespace weft::tools {
namespace {

struct Options {
  std::optional<std::int64_t> ranks;
  std::int64_t largest_bytes = 16 << 20;
  bool on_gpus = false;
  std::string path;
};

Status read_amount(std::string_view flag, std::string_view text,
                   std::optional<std::int64_t> (*parse_text)(std::string_view), std::int64_t& amount) {
  amount = parse_text(text).value_or(0);
  if (amount < 1 || amount > 1 << 30) {
    return error(Code::kInvalidArgument, flag, " is ", quote(text), ", but must be from 1 to 2^30");
  }
  return {};
}

Result<Options> parse(std::span<const std::string_view> arguments) {
  Options options;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const std::string_view argument = arguments[index];
    const auto take_value = [&] { return ++index < arguments.size() ? arguments[index] : ""; };
    if (argument == "--gpu") {
      options.on_gpus = true;
    } else if (argument == "-n") {
      WEFT_TRY(read_amount(argument, take_value(), parse_integer, options.ranks.emplace()));
    } else if (argument == "--largest") {
      WEFT_TRY(read_amount(argument, take_value(), parse_size, options.largest_bytes));
    } else if (argument.starts_with('-') || !options.path.empty()) {
      return error(Code::kInvalidArgument, "unexpected argument ", quote(argument));
    } else {
      options.path = argument;
    }
  }
  if (options.path.empty()) {
    return error(Code::kInvalidArgument, "name the file to write");
  }
  if (options.ranks.has_value() == (launched_through_pmi() || launched_through_pmix())) {
    return error(Code::kInvalidArgument, "give either -n RANKS, or start it with a launcher");
  }
  return options;
}

Status launch(const Options& options) {
  Result<std::string> prefix = installation_prefix();
  WEFT_TRY(prefix.status());
  std::vector<std::string> command = {*prefix + "/bin/mpiexec",
                                      "--engine=own",
                                      "-n",
                                      concat(*options.ranks),
                                      *prefix + "/bin/weft",
                                      "tune",
                                      "--largest",
                                      concat(options.largest_bytes),
                                      options.path};
  if (options.on_gpus) {
    command.emplace_back("--gpu");
  }
  execv(command.front().c_str(), argument_vector(command).data());
  return errno_error(command.front());
}

Status measure_and_write(runtime::Instance& instance, const Options& options) {
  coll::Team& team = instance.world();
  Result<std::unique_ptr<Arena>> arena =
      options.on_gpus ? open_stream_arena(instance) : open_host_arena(team);
  WEFT_TRY(arena.status());
  coll::Tuning measured;
  measured.set_gpu({(*arena)->gpu_name()});
  // First, so that no measurement is in vain.
  WEFT_TRY(team.rank() == 0 ? coll::check_tuning_file_can_change(options.path, measured) : Status());
  WEFT_TRY(measure_collectives(team, **arena, static_cast<std::size_t>(options.largest_bytes), measured));
  if (team.rank() == 0) {
    WEFT_TRY(coll::update_tuning_file(options.path, measured));
    print(concat("\nWrote ", quote(options.path), " for teams of ", team.size(), " ranks on ",
                 team.placement().node_count(), " node(s). Set WEFT_TUNING_FILE to use it.\n"));
  }
  return {};
}

Status run_rank(const Options& options) {
  // The built-in choices are what the others are measured against.
  unsetenv("WEFT_TUNING_FILE");
  unsetenv("WEFT_COLL_ALGORITHM");
  Result<std::shared_ptr<runtime::Instance>> instance = runtime::Instance::start();
  WEFT_TRY(instance.status());
  {
    const LaneGuard guard((*instance)->lane());
    if (const Status status = measure_and_write(**instance, options); !status.ok()) {
      runtime::end_job({.text = status.message(), .is_common = true});
    }
  }
  return (*instance)->finalize();
}

}  // namespace

int tune(std::span<const std::string_view> arguments) {
  Result<Options> options = parse(arguments);
  if (!options.ok()) {
    return usage_error(options.status().message());
  }
  return exit_code_of(options->ranks ? launch(*options) : run_rank(*options));
}

}  // namespace weft::tools
