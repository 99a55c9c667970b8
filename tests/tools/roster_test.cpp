// Who is blamed when a rank's abort reaches the launcher before the death that has caused it.

#include "tools/mpiexec/roster.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "host/base/deadline.h"
#include "host/base/system.h"
#include "tools/mpiexec/pipe.h"

namespace weft::test {
namespace {

constexpr int kAbortCode = 7;
constexpr int kOwnCode = 3;

// A child that stays until it is told how to end.
class HeldRank {
 public:
  // Once its first thread has ended, the kernel shows a process as exiting, but reports no exit while another
  // thread lives. That holds open the moment in which a killed rank closes its sockets.
  enum class State { kLiving, kDying };

  explicit HeldRank(State state) {
    Descriptor orders;
    EXPECT_TRUE(launcher::open_pipe(orders, leash_).ok());
    process_ = fork();
    if (process_ == 0) {
      leash_.reset();
      stay(state, orders.get());
    }
    const Time deadline = time_now() + std::chrono::seconds(60);
    while (state == State::kDying && !has_lost_first_thread() && time_now() < deadline) {
      std::this_thread::yield();
    }
  }
  HeldRank(const HeldRank&) = delete;
  HeldRank& operator=(const HeldRank&) = delete;
  ~HeldRank() {
    leash_.reset();
    waitpid(process_, nullptr, 0);
  }

  pid_t process() const { return process_; }

  // Both leave it for the roster to reap.
  void die() const {
    kill(process_, SIGKILL);
    await_end();
  }
  void exit() {
    leash_.reset();
    await_end();
  }

 private:
  [[noreturn]] static void stay(State state, int orders) {
    const auto exit_when_let_go = [orders] {
      char byte = 0;
      _exit(read(orders, &byte, 1) == 0 ? kOwnCode : EXIT_FAILURE);
    };
    if (state == State::kDying) {
      std::thread(exit_when_let_go).detach();
      syscall(SYS_exit, kOwnCode);
    }
    exit_when_let_go();
    std::abort();
  }

  bool has_lost_first_thread() const {
    return first_line(concat("/proc/", process_, "/stat")).find(") Z") != std::string::npos;
  }
  void await_end() const {
    siginfo_t ending{};
    waitid(P_PID, static_cast<id_t>(process_), &ending, WEXITED | WNOWAIT);
  }

  Descriptor leash_;
  pid_t process_ = 0;
};

// Rank 0 has aborted, and rank 1 has not left yet.
struct AbortedJob {
  explicit AbortedJob(HeldRank::State state_of_other) : other(state_of_other) {
    EXPECT_TRUE(roster.open().ok());
    for (int rank = 0; const pid_t process : {getpid(), other.process()}) {
      roster.add(process, "solver");
      roster.initialized(rank++, process, /*socket=*/-1);
    }
    roster.aborted(0, {kAbortCode, "aborted"});
  }

  launcher::Failure verdict() {
    roster.update();
    EXPECT_FALSE(roster.awaits_exit_code());
    return roster.first_failure().value();
  }

  HeldRank other;
  launcher::Roster roster;
};

TEST(Blame, ADeathByASignalOutranksTheAbortThatOvertookIt) {
  AbortedJob job(HeldRank::State::kDying);
  EXPECT_TRUE(job.roster.awaits_exit_code());
  job.other.die();
  const launcher::Failure verdict = job.verdict();
  EXPECT_EQ(verdict.exit_code, 128 + SIGKILL);
  EXPECT_EQ(verdict.message, "rank 1 (solver) was killed by signal 9 (Killed)");
}

TEST(Blame, AnAbortOutranksADeathThatBeganAfterIt) {
  AbortedJob job(HeldRank::State::kLiving);
  EXPECT_FALSE(job.roster.awaits_exit_code());
  job.other.die();
  EXPECT_EQ(job.verdict().exit_code, kAbortCode);
}

TEST(Blame, AnAbortOutranksAnExitThatWasUnderWay) {
  AbortedJob job(HeldRank::State::kDying);
  job.other.exit();
  EXPECT_EQ(job.verdict().exit_code, kAbortCode);
}

TEST(Blame, ARecoveryCoversADeathThatItOvertookButNoLaterOne) {
  for (const auto state : {HeldRank::State::kDying, HeldRank::State::kLiving}) {
    const HeldRank other(state);
    launcher::Roster roster;
    ASSERT_TRUE(roster.open().ok());
    roster.add(other.process(), "solver");
    roster.initialized(0, other.process(), /*socket=*/-1);
    roster.recovered();
    other.die();
    roster.update();
    EXPECT_EQ(roster.first_failure().has_value(), state == HeldRank::State::kLiving);
  }
}

}  // namespace
}  // namespace weft::test
