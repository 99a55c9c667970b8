// A job that fails goes through these steps, and skips the rest as soon as no process is left:
//
//   a rank fails --- grace period ---> SIGTERM --- kTerminatePeriod ---> SIGKILL
//
// The grace period lets the survivors report the error and end by themselves, and has no end if they are to
// go on. The blame is fixed before the launcher sends any signal, so that it never falls on a rank that the
// launcher ended.

#include "tools/mpiexec/job.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "host/base/deadline.h"
#include "tools/mpiexec/output.h"
#include "tools/mpiexec/pmi_server.h"
#include "tools/mpiexec/process_tree.h"
#include "tools/mpiexec/roster.h"
#include "tools/mpiexec/spawner.h"

namespace weft::launcher {
namespace {

constexpr std::chrono::seconds kTerminatePeriod{1};
// How long a job that was told to stop waits for its output to be read.
constexpr std::chrono::seconds kLastOutputPeriod{1};

class Job {
 public:
  Job(const Options& options, const Signals& signals, Descriptor lifeline)
      : options_(options),
        signals_(signals),
        lifeline_(std::move(lifeline)),
        pmi_(roster_, options.rank_count()) {}

  int run() {
    if (const std::optional<Failure> failure = start()) {
      signal_all(SIGKILL);
      kill_descendants();
      return announce(*failure);
    }
    const std::optional<Failure> failure = supervise();
    if (failure) {
      end_processes();
    }
    return finish(failure);
  }

 private:
  std::optional<Failure> start() {
    Spawner spawner(signals_);
    if (const Status prepared = prepare(spawner); !prepared.ok()) {
      return own_failure(prepared);
    }
    if (std::optional<Failure> failure = start_ranks(spawner)) {
      return failure;
    }
    const Status forwarding = output_.start();
    return forwarding.ok() ? std::nullopt : std::optional(own_failure(forwarding));
  }

  Status prepare(Spawner& spawner) {
    WEFT_TRY(spawner.prepare(options_));
    signal_events_.reset(signalfd(-1, &signals_.watched(), SFD_CLOEXEC | SFD_NONBLOCK));
    return signal_events_ ? roster_.open() : errno_error("cannot watch for signals");
  }

  std::optional<Failure> start_ranks(const Spawner& spawner) {
    int rank = 0;
    int program_number = 0;
    for (const Program& program : options_.programs) {
      for (int copy = 0; copy < program.rank_count; ++copy) {
        std::variant<Child, Failure> started = spawner.start(program, program_number, rank++);
        if (const Failure* failure = std::get_if<Failure>(&started)) {
          return *failure;
        }
        Child& child = std::get<Child>(started);
        roster_.add(child.process, program.arguments.front());
        pmi_.add_rank(std::move(child.pmi), program_number);
        output_.add_rank(std::move(child.output), std::move(child.errors));
      }
      ++program_number;
    }
    return std::nullopt;
  }

  // Returns when all ranks have ended, or when it is time to end them.
  std::optional<Failure> supervise() {
    const Time limit = deadline_after(options_.time_limit);
    Time grace_end = kNever;
    bool goes_on = false;
    while (true) {
      handle_events(goes_on ? limit : std::min(grace_end, limit));
      std::optional<Failure> failure = roster_.first_failure();
      if (stop_request_) {
        // Ranks that the same signal ended are not to blame; one that had failed before still is.
        return grace_end != kNever && failure ? failure : stop_request_;
      }
      if (!failure) {
        grace_end = kNever;
        goes_on = false;
        if (roster_.running_processes().empty()) {
          return std::nullopt;
        }
        if (time_now() >= limit) {
          return time_out();
        }
        continue;
      }
      grace_end = std::min(grace_end, time_now() + options_.grace_period);
      if (time_now() >= limit || (roster_.is_hopeless() && !roster_.awaits_exit_code())) {
        return failure;
      }
      if (time_now() >= grace_end && !goes_on) {
        if (!may_go_on()) {
          return failure;
        }
        goes_on = true;
        announce({.message = failure->message + "; the other ranks go on"});
      }
    }
  }

  bool may_go_on() const {
    return !roster_.has_abort() &&
           (options_.keeps_going || (!options_.has_grace_period && roster_.survivors_handle_errors()));
  }

  Failure time_out() {
    const std::string start_up = roster_.describe_start_up();
    findings_ = start_up.empty() ? examine_own_job() : own_line(start_up);
    return timed_out(options_.time_limit);
  }

  void end_processes() {
    // A signal that the launcher got is passed on first, and gets a grace period of its own.
    if (stop_signal_ != 0) {
      // The terminal has sent its signal to the ranks too.
      if (!stop_came_from_terminal_) {
        signal_all(stop_signal_);
      }
      wait_for_processes(options_.grace_period);
    }
    if (stop_signal_ != SIGTERM) {
      signal_all(SIGTERM);
      wait_for_processes(kTerminatePeriod);
    }
    signal_all(SIGKILL);
    kill_descendants();
  }

  void wait_for_processes(std::chrono::seconds period) {
    const Time deadline = time_now() + period;
    while (has_children() && time_now() < deadline) {
      handle_events(deadline);
    }
  }

  void signal_all(int number) const {
    const std::vector<pid_t> processes = descendants();
    // Without /proc, the ranks themselves are all that is known.
    for (const pid_t process : processes.empty() ? roster_.running_processes() : processes) {
      kill(process, number);
    }
  }

  // The message comes last, after all that the ranks wrote.
  int finish(const std::optional<Failure>& failure) {
    const std::optional<Failure> survived = roster_.first_recovered_failure();
    const std::string note =
        survived ? own_line(survived->message + "; the job has recovered from that") : "";
    output_.request_finish(concat(note, findings_, failure ? failure->line() : ""));
    Time deadline = kNever;
    do {
      if (stop_request_) {
        deadline = std::min(deadline, time_now() + kLastOutputPeriod);
      }
      if (time_now() >= deadline) {
        _exit((failure ? failure : stop_request_)->exit_code);  // the thread is stuck in write()
      }
    } while (!handle_events(deadline, output_.finished_descriptor()));

    const Status written = output_.join();
    if (failure) {
      return failure->exit_code;
    }
    return written.ok() ? 0 : announce(own_failure(written));
  }

  // Sleeps until something happens, and deals with it. Returns whether `awaited` is readable.
  bool handle_events(Time deadline, int awaited = -1) {
    const int rank_count = options_.rank_count();
    std::vector<pollfd> watched;
    watched.reserve(rank_count + 4);
    for (int rank = 0; rank < rank_count; ++rank) {
      watched.push_back({pmi_.descriptor(rank), POLLIN});
    }
    for (const int descriptor : {lifeline_.get(), signal_events_.get(), roster_.descriptor(), awaited}) {
      watched.push_back({descriptor, POLLIN});
    }
    poll(watched.data(), watched.size(), milliseconds_until(deadline));

    // A dead rank had got its Ctrl-C, or sent its abort, before it was reaped, and must not be judged
    // without that. So both are read after the last reaping.
    do {
      roster_.update();
    } while (read_signals());
    poll(watched.data(), watched.size(), 0);
    for (int rank = 0; rank < rank_count; ++rank) {
      if (watched[rank].revents != 0) {
        pmi_.serve(rank);
      }
    }
    if (watched[rank_count].revents != 0) {
      lifeline_.reset();
      stop_request_ = Failure{kExitFailure, "the launcher was killed, so the job was ended"};
    }
    return watched.back().revents != 0;
  }

  // Returns whether a child has ended.
  bool read_signals() {
    bool child_ended = false;
    signalfd_siginfo event{};
    while (read(signal_events_.get(), &event, sizeof event) > 0) {
      if (event.ssi_signo == SIGCHLD) {
        child_ended = true;
      } else {
        handle_signal(event);
      }
    }
    return child_ended;
  }

  void handle_signal(const signalfd_siginfo& event) {
    const int number = static_cast<int>(event.ssi_signo);
    if (Signals::is_for_ranks(number)) {
      for (const pid_t process : roster_.running_processes()) {
        kill(process, number);
      }
    } else if (!stop_request_) {
      stop_request_ = Failure{kExitSignalBase + number, "the job was ended by " + describe_signal(number)};
      stop_signal_ = number;
      stop_came_from_terminal_ = event.ssi_code == SI_KERNEL && number != SIGHUP;
    }
  }

  const Options& options_;
  const Signals& signals_;
  Descriptor lifeline_;
  Descriptor signal_events_;
  Roster roster_;
  PmiServer pmi_;
  OutputForwarder output_;
  std::optional<Failure> stop_request_;
  std::string findings_;  // on a job that has met its time limit
  int stop_signal_ = 0;
  bool stop_came_from_terminal_ = false;
};

}  // namespace

int run_job(const Options& options, const Signals& signals, Descriptor lifeline) {
  return Job(options, signals, std::move(lifeline)).run();
}

}  // namespace weft::launcher
