#include "host/bootstrap/bootstrap.h"

#include <cstdlib>
#include <map>

#include "host/base/system.h"
#include "host/bootstrap/pmi_client.h"
#include "host/bootstrap/pmix_client.h"

namespace weft {
namespace {

class SoloBootstrap final : public Bootstrap {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::string job_name() const override { return name_; }
  std::optional<std::vector<int>> placement() override { return std::vector{0}; }

  Status publish(std::string_view key, std::string_view value) override {
    values_[std::string(key)] = value;
    return {};
  }
  Status fence() override { return {}; }
  Result<std::string> look_up(int /*rank*/, std::string_view key) override {
    const auto found = values_.find(std::string(key));
    if (found == values_.end()) {
      return error(Code::kInvalidArgument, quote(key), " was not published");
    }
    return found->second;
  }

  Status finalize() override { return {}; }
  void abort(int /*exit_code*/, std::string_view /*last_words*/) override {}

 private:
  std::string name_ = concat("solo-", random_bits());
  std::map<std::string, std::string> values_;
};

// Under such a launcher every rank would take itself for a whole job, and the run would look like a success.
Status refuse_other_launchers() {
  const char* ranks = std::getenv("PMI_SIZE");
  if (std::getenv("PMI_FD") != nullptr && ranks != nullptr && parse_integer(ranks) != 1) {
    return error(Code::kInvalidArgument, "this is one of ", ranks,
                 " ranks, but the launcher's socket, descriptor ", std::getenv("PMI_FD"),
                 ", is closed; a wrapper must pass it on (in Python, with close_fds=False). "
                 "To run as a job of one rank, unset PMI_FD");
  }
  const bool has_a_rank = std::getenv("PMI_RANK") != nullptr || std::getenv("PMIX_RANK") != nullptr;
  if (has_a_rank && std::getenv("PMI_PORT") == nullptr) {
    return {};  // a program that a rank has started
  }
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* size = std::getenv(variable);
    if (size != nullptr && parse_integer(size).value_or(1) > 1) {
      return error(
          Code::kUnsupported, variable, " says that this is one of ", size,
          " ranks, but the launcher offers no PMI-1 or PMIx; use Weft's mpiexec, or 'srun --mpi=pmi2'");
    }
  }
  if (std::getenv("PMI_PORT") != nullptr) {
    return error(Code::kUnsupported, "the launcher offers PMI through PMI_PORT, but Weft needs PMI_FD");
  }
  return {};
}

}  // namespace

// Without the launcher's help, every rank has to read every other's identity.
Result<std::vector<int>> find_machines(Bootstrap& bootstrap) {
  if (std::optional<std::vector<int>> placement = bootstrap.placement()) {
    return *placement;
  }
  WEFT_TRY(bootstrap.publish("machine", machine_identity()));
  WEFT_TRY(bootstrap.fence());
  std::map<std::string, int> first_ranks;
  std::vector<int> machines;
  for (int rank = 0; rank < bootstrap.size(); ++rank) {
    Result<std::string> identity = bootstrap.look_up(rank, "machine");
    WEFT_TRY(identity.status());
    machines.push_back(first_ranks.try_emplace(*identity, rank).first->second);
  }
  return machines;
}

Result<std::unique_ptr<Bootstrap>> open_bootstrap() {
  if (launched_through_pmi()) {
    return open_pmi_client();
  }
  if (launched_through_pmix()) {
    return open_pmix_client();
  }
  WEFT_TRY(refuse_other_launchers());
  return std::unique_ptr<Bootstrap>(std::make_unique<SoloBootstrap>());
}

}  // namespace weft
