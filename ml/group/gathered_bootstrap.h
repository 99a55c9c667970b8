#pragma once

#include <map>

#include "host/bootstrap/bootstrap.h"
#include "ml/group/rendezvous.h"

namespace weft::ml {

// A Bootstrap whose fence is an all-gather. A look-up needs nobody, so the store or the listener behind the
// rendezvous may go once the job has begun.
class GatheredBootstrap final : public Bootstrap {
 public:
  // Collective. The rendezvous lasts until the last fence.
  static Result<std::unique_ptr<GatheredBootstrap>> open(Rendezvous& rendezvous, int rank, int size);

  bool shares_the_process() const { return shares_the_process_; }

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(machines_.size()); }
  std::string job_name() const override { return job_name_; }
  std::optional<std::vector<int>> placement() override { return machines_; }

  Status publish(std::string_view key, std::string_view value) override;
  Status fence() override;
  Result<std::string> look_up(int rank, std::string_view key) override;

  Status finalize() override { return {}; }
  void abort(int /*exit_code*/, std::string_view /*last_words*/) override {}

 private:
  GatheredBootstrap(Rendezvous& rendezvous, int rank) : rendezvous_(rendezvous), rank_(rank) {}

  Rendezvous& rendezvous_;
  int rank_;
  std::string job_name_;
  std::vector<int> machines_;
  bool shares_the_process_ = false;
  std::map<std::string, std::string> unfenced_;  // all ranks publish the same keys
  std::map<std::string, std::vector<std::string>, std::less<>> published_;
};

}  // namespace weft::ml
