#include "tools/mpiexec/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "tools/common/redirection.h"

namespace weft::launcher {
namespace {

bool is_replaced(std::string_view entry) {
  constexpr std::array<std::string_view, 15> kStarts = {
      "GLIBC_TUNABLES=", "LD_AUDIT=",       "PMI_FD=",          "PMI_RANK=",        "PMI_SIZE=",
      "PMI_PORT=",       "PMI_ID=",         "PMI_JOBID=",       "PMI_SPAWNED=",     "PMIX_NAMESPACE=",
      "PMIX_RANK=",      "PMIX_SERVER_URI", "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=", "OMPI_COMM_WORLD_"};
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](std::string_view start) { return entry.starts_with(start); });
}

void replace(Environment& environment, const std::string& variable) {
  const std::string start = variable.substr(0, variable.find('=') + 1);
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(start); });
  environment.push_back(variable);
}

}  // namespace

Result<Environment> job_environment(const Options& options, int pmi_descriptor) {
  Result<std::vector<std::string>> redirection = tools::redirecting_variables();
  WEFT_TRY(redirection.status());
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!is_replaced(*entry)) {
      environment.emplace_back(*entry);
    }
  }
  environment.insert(environment.end(), redirection->begin(), redirection->end());
  environment.push_back(concat("PMI_FD=", pmi_descriptor));
  environment.push_back(concat("PMI_SIZE=", options.rank_count()));
  environment.push_back(concat("MPI_LOCALNRANKS=", options.rank_count()));
  if (options.memory_kinds) {
    replace(environment, "WEFT_MEMORY_ALLOC_KINDS=" + *options.memory_kinds);
  }
  return environment;
}

Environment rank_environment(Environment job, int rank, const Environment& own) {
  for (const std::string& variable : own) {
    replace(job, variable);
  }
  job.push_back(concat("PMI_RANK=", rank));
  job.push_back(concat("MPI_LOCALRANKID=", rank));
  return job;
}

}  // namespace weft::launcher
