#include "tools/mpiexec/engine.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "host/base/argument_vector.h"
#include "host/base/join.h"
#include "tools/common/prefix.h"
#include "tools/mpiexec/environment.h"
#include "tools/mpiexec/program_search.h"

namespace weft::launcher {
namespace {

using Words = std::vector<std::string>;

// ---- Choosing

// Weft's own is called mpirun too, so Open MPI's is known by its neighbour.
std::optional<std::string> find_open_mpi() {
  std::optional<std::string> path = find_on_path("mpirun.openmpi");
  if (const std::optional<std::string> neighbour = path ? std::nullopt : find_on_path("ompi_info")) {
    path = std::filesystem::path(*neighbour).replace_filename("mpirun");
  }
  std::error_code ignored;
  return path && !std::filesystem::equivalent(*path, "/proc/self/exe", ignored) ? path : std::nullopt;
}

std::optional<FoundEngine> find(Engine kind) {
  const std::optional<std::string> path =
      kind == Engine::kOpenMpi ? find_open_mpi()
                               : find_on_path(kind == Engine::kSlurm ? "srun" : "mpiexec.hydra");
  return path ? std::optional(FoundEngine{kind, *path}) : std::nullopt;
}

bool is_for_this_machine(const Layout& layout) {
  if (!layout.hosts.empty()) {
    return std::ranges::all_of(layout.hosts, is_this_machine);
  }
  const bool is_on_the_only_node =
      number_in_environment("SLURM_JOB_NUM_NODES") == 1 && std::getenv("SLURMD_NODENAME") != nullptr;
  return !is_in_allocation() || is_on_the_only_node;
}

// ---- Command lines

std::string host_list(const Layout& layout, bool has_turns_of_one) {
  Words entries;
  for (const Host& host : layout.hosts) {
    entries.push_back(concat(host.name, ':', has_turns_of_one ? 1 : host.slots));
  }
  return join(entries, ",");
}

Words slurm_flags(const Options& options, const Layout& layout) {
  // Without --overlap a step waits for the one that holds the user's shell.
  Words flags{"--mpi=pmi2",
              options.keeps_going ? "--kill-on-bad-exit=0" : "--kill-on-bad-exit=1",
              "--overlap",
              "--cpu-bind=none",
              "--input=0",
              "--export=ALL",
              concat("--ntasks=", options.rank_count())};
  if (!layout.hosts.empty()) {
    Words names;
    for (const int place : layout.host_of_each_rank()) {
      names.push_back(layout.hosts[place].name);
    }
    flags.insert(flags.end(), {"--distribution=arbitrary", "--nodelist=" + join(names, ",")});
  } else if (layout.takes_hosts_in_turn) {
    flags.emplace_back("--distribution=cyclic");
  }
  if (layout.hosts.empty() && layout.ranks_per_node) {
    // srun ignores the one unless the other fits it.
    const int per_node = *layout.ranks_per_node;
    flags.push_back(concat("--ntasks-per-node=", per_node));
    flags.push_back(concat("--nodes=", (options.rank_count() + per_node - 1) / per_node));
    if (!layout.takes_hosts_in_turn) {
      flags.push_back(concat("--distribution=plane=", per_node));
    }
  }
  if (options.gpu_per_rank) {
    flags.emplace_back("--gpu-bind=none");  // --gpus-per-task would hide the node's other GPUs
  }
  if (options.placement.oversubscribes) {
    flags.emplace_back("--overcommit");
  }
  return flags;
}

Words hydra_flags(const Options& options, const Layout& layout) {
  Words flags{"-bind-to", "none"};
  if (options.keeps_going) {
    flags.emplace_back("-disable-auto-cleanup");
  }
  if (!layout.hosts.empty()) {
    flags.insert(flags.end(), {"-hosts", host_list(layout, layout.takes_hosts_in_turn)});
  } else if (layout.takes_hosts_in_turn || layout.ranks_per_node) {
    flags.insert(flags.end(), {"-ppn", concat(layout.takes_hosts_in_turn ? 1 : *layout.ranks_per_node)});
  }
  flags.insert(flags.end(), {"-n", concat(options.rank_count())});
  return flags;
}

// Unlike the others, it carries only the variables that it is told of.
void add_exports(Words& flags) {
  constexpr std::array<std::string_view, 5> kItsOwn = {"OMPI_", "PMIX_", "PRTE_", "SSH_", "HOSTNAME"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name = name_in(*entry);
    const auto is_plain = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
    if (!name.empty() && std::ranges::all_of(name, is_plain) &&
        std::ranges::none_of(kItsOwn, [&](std::string_view start) { return name.starts_with(start); })) {
      flags.insert(flags.end(), {"-x", name});
    }
  }
}

Words open_mpi_flags(const Options& options, const Layout& layout) {
  std::string mapping = layout.takes_hosts_in_turn ? "node" : "slot";
  if (layout.hosts.empty() && layout.ranks_per_node && !layout.takes_hosts_in_turn) {
    mapping = concat("ppr:", *layout.ranks_per_node, ":node");
  }
  Words flags{"--allow-run-as-root", "--bind-to", "none", "--map-by", mapping + ":OVERSUBSCRIBE"};
  if (!layout.hosts.empty()) {
    flags.insert(flags.end(), {"--host", host_list(layout, false)});
  }
  if (options.keeps_going) {
    flags.insert(flags.end(), {"--runtime-options", "recoverable"});
  }
  add_exports(flags);
  flags.insert(flags.end(), {"-n", concat(options.rank_count())});
  return flags;
}

Words flags_for(Engine engine, const Options& options, const Layout& layout) {
  if (engine == Engine::kSlurm) {
    return slurm_flags(options, layout);
  }
  return engine == Engine::kHydra ? hydra_flags(options, layout) : open_mpi_flags(options, layout);
}

}  // namespace

Result<FoundEngine> choose_engine(const Options& options, const Layout& layout) {
  if (options.engine == Engine::kOwn) {
    const auto other = std::ranges::find_if_not(layout.hosts, is_this_machine);
    if (other != layout.hosts.end()) {
      return error(Code::kInvalidArgument, "--engine own cannot reach ", quote(other->name));
    }
  }
  const bool stays = is_for_this_machine(layout) || (options.spawned_beside && layout.hosts.empty());
  if (options.engine ? options.engine == Engine::kOwn : stays) {
    return FoundEngine();
  }
  const bool has_slurm =
      is_in_allocation() || (options.spawned_beside && std::getenv("SLURM_JOB_ID") != nullptr);
  const Engine wanted = options.engine.value_or(has_slurm ? Engine::kSlurm : Engine::kHydra);
  std::optional<FoundEngine> found = find(wanted);
  if (!found && !options.engine && wanted == Engine::kHydra) {
    found = find(Engine::kOpenMpi);
  }
  if (found) {
    return *found;
  }
  if (wanted == Engine::kSlurm) {
    return error(Code::kUnsupported,
                 "Slurm's srun is not on PATH; '--engine own' runs all ranks on this node");
  }
  return error(Code::kUnsupported, "other nodes are reached through ",
               wanted == Engine::kHydra ? "MPICH's mpiexec.hydra" : "", options.engine ? "" : " or ",
               options.engine != Engine::kHydra ? "Open MPI's mpirun" : "", ", which is not on PATH");
}

Failure hand_over(const FoundEngine& engine, const Options& options, const Layout& layout,
                  std::span<const std::string> words) {
  Result<std::string> prefix = tools::installation_prefix();
  if (!prefix.ok()) {
    return own_failure(prefix.status());
  }
  leave_outer_job();
  unsetenv("MPIEXEC_TIMEOUT");  // it is not the engine's to keep
  Words command = flags_for(engine.kind, options, layout);
  command.insert(command.begin(), engine.path);
  command.insert(command.end(), {*prefix + "/bin/mpiexec", std::string(kAsRank), name_of(engine.kind)});
  std::ranges::transform(words, std::back_inserter(command), wrap);
  execv(engine.path.c_str(), argument_vector(command).data());
  return own_failure(errno_error("cannot run " + quote(engine.path)));
}

std::string wrap(std::string_view word) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string wrapped = "+";
  for (const char each : word) {
    const auto byte = static_cast<unsigned char>(each);
    const bool is_plain =
        std::isalnum(byte) != 0 || std::string_view("-_./").find(each) != std::string_view::npos;
    wrapped += is_plain ? std::string{each} : std::string{'%', kDigits[byte >> 4], kDigits[byte & 15]};
  }
  return wrapped;
}

std::optional<std::string> unwrap(std::string_view wrapped) {
  if (!wrapped.starts_with('+')) {
    return std::nullopt;
  }
  std::string word;
  for (wrapped.remove_prefix(1); !wrapped.empty(); wrapped.remove_prefix(wrapped.front() == '%' ? 3 : 1)) {
    auto byte = static_cast<unsigned char>(wrapped.front());
    const char* const digits = wrapped.data() + 1;
    if (byte == '%' &&
        (wrapped.size() < 3 || std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2)) {
      return std::nullopt;
    }
    word += static_cast<char>(byte);
  }
  return word;
}

}  // namespace weft::launcher
