#pragma once

#include <chrono>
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

  // From now on a call that waits so long for the launcher fails, if this one can do that. 0 is never.
  virtual void limit_waits(std::chrono::seconds /*limit*/) {}

  // In a job that was joined from several, the one of this rank's own client.
  virtual Bootstrap& launcher() { return *this; }
  // For each rank its client; empty unless the job was joined.
  virtual std::vector<int> clients() const { return {}; }

  // Whether the launcher is Weft's own, which hears the next call and prints a job's first last words.
  virtual bool is_mpiexec() const { return false; }
  // This rank can go on without others; or it has dealt with the deaths so far.
  enum class Resilience : std::uint8_t { kHandlesErrors, kHasRecovered };
  virtual void declare(Resilience /*resilience*/) {}

  // Tells the launcher that this rank ends in good order.
  virtual Status finalize() = 0;
  // Asks the launcher to end the whole job. Any thread may call it.
  virtual void abort(int exit_code, std::string_view last_words) = 0;
};

// For each rank a number that it shares with the ranks of its machine. It is collective.
Result<std::vector<int>> find_machines(Bootstrap& bootstrap);

// The launcher that the environment names, or else a job of one rank.
Result<std::unique_ptr<Bootstrap>> open_bootstrap();

}  // namespace weft
