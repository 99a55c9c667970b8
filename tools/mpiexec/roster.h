#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "host/base/descriptor.h"
#include "host/base/status.h"
#include "tools/mpiexec/failure.h"

namespace weft::launcher {

// Knows how far each rank has come, and which one is to blame when the job fails.
//
// One death soon causes others, and waitpid() reports them in no useful order. An epoll set does keep the
// order in which its members became ready, however late it is read. So one such set holds nothing but signs
// of leaving: each process's pidfd, and the hang-up of a PMI socket that is in use.
class Roster {
 public:
  Status open();
  void add(pid_t process, std::string program_name);

  // `client` is the process that speaks PMI on `socket`: the rank's own, or one below it.
  void initialized(int rank, pid_t client, int socket);
  void finalized(int rank, int socket);
  void entered_barrier(int rank);
  void release_barrier();
  // The rank wants the job ended at once, or has made that necessary.
  void aborted(int rank, Failure failure);
  void handles_errors(int rank) { ranks_[rank].handles_errors = true; }
  // A rank says that the job has dealt with the deaths so far.
  void recovered();

  // Readable when update() has a departure to note.
  int descriptor() const { return departures_.get(); }
  // Notes departures, and reaps all children that have ended.
  void update();

  std::vector<pid_t> running_processes() const;
  bool barrier_is_full() const { return barrier_count_ == ranks_.size(); }

  // Of those that the job has not recovered from.
  std::optional<Failure> first_failure() const { return find_first_failure(false); }
  std::optional<Failure> first_recovered_failure() const { return find_first_failure(true); }
  // Whether all that still run have asked to outlive the others, or all have finalized and so need none.
  bool survivors_handle_errors() const;
  // Names the ranks for which the others wait in the start-up; empty if none waits.
  std::string describe_start_up() const;
  // Whether a rank has left the job but its exit code is not known yet.
  bool awaits_exit_code() const;
  // Whether it is of no use to let the survivors of a failure go on.
  bool is_hopeless() const;
  bool has_abort() const;

 private:
  enum class Stage : std::uint8_t { kStarted, kInitialized, kFinalized };

  struct Rank {
    pid_t process = 0;
    std::string program_name;
    Descriptor process_exit;
    Descriptor client_exit;
    Stage stage = Stage::kStarted;
    bool in_barrier = false;
    bool departed = false;
    bool was_dying = false;  // at the first abort
    bool handles_errors = false;
    bool is_recovered = false;
    std::optional<Failure> abort;
    std::optional<int> wait_status;
  };

  void watch(int rank, int descriptor, std::uint32_t events);
  void note_departures();
  static bool is_leaving(const Rank& rank);
  void depart(int rank);
  std::optional<Failure> find_first_failure(bool is_recovered) const;
  // For a rank that has departed.
  std::optional<Failure> failure_of(const Rank& rank) const;

  Descriptor departures_;
  std::vector<Rank> ranks_;
  std::vector<int> departure_order_;
  std::size_t barrier_count_ = 0;
  bool uses_mpi_ = false;
};

}  // namespace weft::launcher
