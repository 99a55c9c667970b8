#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/status.h"

namespace weft {

// The port to whatever started the job: a small key-value store with a fence. Its calls block.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // The same in all ranks, and different from that of any other job.
  virtual std::string job_name() const = 0;
  // For each rank a number that it shares with the ranks of its machine, if the launcher tells.
  virtual std::optional<std::vector<int>> placement() = 0;
  // Which of the job's programs this rank runs, if the launcher tells.
  virtual std::optional<int> program_number() { return std::nullopt; }

  // `value` may hold any bytes. Other ranks can look it up once all have passed a fence.
  virtual Status publish(std::string_view key, std::string_view value) = 0;
  virtual Status fence() = 0;
  virtual Result<std::string> look_up(int rank, std::string_view key) = 0;

  // Names that any rank can find at once, for as long as they are published.
  virtual Status publish_service(std::string_view /*name*/, std::string_view /*port*/) {
    return no_services();
  }
  virtual Status withdraw_service(std::string_view /*name*/) { return no_services(); }
  virtual Result<std::string> find_service(std::string_view /*name*/) { return no_services(); }

  // Tells the launcher that this rank ends in good order.
  virtual Status finalize() = 0;
  // Asks the launcher to end the whole job.
  virtual void abort(int exit_code) = 0;

 private:
  static Status no_services() {
    return error(Code::kUnsupported, "this launcher keeps no names of services");
  }
};

// The launcher that the environment names, or else a job of one rank.
Result<std::unique_ptr<Bootstrap>> open_bootstrap();

}  // namespace weft
