#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "host/base/descriptor.h"
#include "host/bootstrap/pmi_message.h"
#include "tools/mpiexec/roster.h"

namespace weft::launcher {

// The launcher's side of PMI-1, the protocol of MPICH's Hydra and of Slurm. A rank sends one line of
// key=value words and gets one back. What it learns of the ranks goes to the roster.
class PmiServer {
 public:
  PmiServer(Roster& roster, int rank_count);

  // Ranks are added in order.
  void add_rank(Descriptor socket, int program_number);

  // What to poll for the rank's requests; -1 once there will be no more.
  int descriptor(int rank) const;

  // Answers the requests that have arrived. Never blocks.
  void serve(int rank);

 private:
  struct Client {
    Descriptor socket;
    int program_number = 0;
    pid_t sender = 0;
    std::string unread;
    bool closed = false;
  };

  void receive(Client& client);
  Status handle(int rank, std::string_view line);
  Status init(int rank, const PmiMessage& request);
  Status put(int rank, const PmiMessage& request);
  Status get(int rank, const PmiMessage& request);
  Status barrier(int rank);
  Status abort(int rank, const PmiMessage& request);
  Status reply(int rank, std::string_view line);

  Roster& roster_;
  int rank_count_;
  std::string store_name_;
  std::map<std::string, std::string, std::less<>> store_;
  std::vector<Client> clients_;
};

}  // namespace weft::launcher
