#include "tools/mpiexec/environment.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "tools/common/prefix.h"
#include "tools/redirect/static_tls.h"

namespace weft::launcher {
namespace {

constexpr std::string_view kRedirectLibrary = "/lib/weft/libweft_redirect.so";

bool is_replaced(std::string_view entry) {
  constexpr std::array<std::string_view, 15> kStarts = {
      "GLIBC_TUNABLES=", "LD_AUDIT=",       "PMI_FD=",          "PMI_RANK=",        "PMI_SIZE=",
      "PMI_PORT=",       "PMI_ID=",         "PMI_JOBID=",       "PMI_SPAWNED=",     "PMIX_NAMESPACE=",
      "PMIX_RANK=",      "PMIX_SERVER_URI", "MPI_LOCALRANKID=", "MPI_LOCALNRANKS=", "OMPI_COMM_WORLD_"};
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](std::string_view start) { return entry.starts_with(start); });
}

// Without the library a program would quietly run on another MPI, so its absence is an error.
Result<std::string> redirect_library() {
  Result<std::string> prefix = tools::installation_prefix();
  WEFT_TRY(prefix.status());
  std::string path = concat(*prefix, kRedirectLibrary);
  if (access(path.c_str(), R_OK) != 0) {
    return errno_error(concat("Weft's installation is incomplete: ", quote(path)));
  }
  if (path.find(':') != std::string::npos) {
    return error(Code::kUnsupported, "the dynamic loader cannot use ", quote(path),
                 ": move Weft to a path without ':'");
  }
  return path;
}

// The user's own audit libraries stay; an outer launcher's copy of ours does not.
std::string audit_list(const std::string& redirect) {
  const char* inherited = std::getenv("LD_AUDIT");
  std::istringstream entries(inherited != nullptr ? inherited : "");
  std::string list;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty() && !entry.ends_with(kRedirectLibrary)) {
      list += entry + ':';
    }
  }
  return list + redirect;
}

// Auditing leaves libraries short of thread-local storage. The user's settings come last, and so win.
std::string tunables() {
  const std::string ours = concat(WEFT_TLS_TUNABLE, kDefaultSpareTlsBytes + kStartupTlsBytes);
  const char* inherited = std::getenv("GLIBC_TUNABLES");
  return inherited == nullptr ? ours : concat(ours, ':', inherited);
}

void replace(Environment& environment, const std::string& variable) {
  const std::string start = variable.substr(0, variable.find('=') + 1);
  std::erase_if(environment, [&](const std::string& entry) { return entry.starts_with(start); });
  environment.push_back(variable);
}

}  // namespace

Result<Environment> job_environment(const Options& options, int pmi_descriptor) {
  Result<std::string> redirect = redirect_library();
  WEFT_TRY(redirect.status());
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!is_replaced(*entry)) {
      environment.emplace_back(*entry);
    }
  }
  environment.push_back("LD_AUDIT=" + audit_list(*redirect));
  environment.push_back("GLIBC_TUNABLES=" + tunables());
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
