#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <variant>

#include "host/base/descriptor.h"
#include "tools/mpiexec/environment.h"
#include "tools/mpiexec/failure.h"
#include "tools/mpiexec/options.h"
#include "tools/mpiexec/seating.h"
#include "tools/mpiexec/signals.h"

namespace weft::launcher {

// A running rank, and the launcher's ends of its channels.
struct Child {
  pid_t process = 0;
  Descriptor pmi;
  Descriptor output;
  Descriptor errors;
};

// Starts the ranks' processes. Use it before any thread exists.
class Spawner {
 public:
  explicit Spawner(const Signals& signals) : signals_(signals) {}

  // Makes room for the job's descriptors, and works out what all ranks share.
  Status prepare(const Options& options);

  // Returns once the program is executing.
  std::variant<Child, Failure> start(const Program& program, int program_number, int rank) const;

 private:
  struct Channels;

  Status raise_descriptor_limit(int rank_count);
  void enter_rank(int rank, const Channels& channels, pid_t supervisor) const;

  const Signals& signals_;
  rlimit original_limit_{};
  Descriptor no_input_;
  Descriptor pmi_slot_;  // reserves the number that each rank finds in PMI_FD
  Environment environment_;
  std::vector<Seat> seats_;
};

}  // namespace weft::launcher
