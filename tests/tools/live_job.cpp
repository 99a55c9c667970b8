#include "tests/tools/live_job.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "host/base/argument_vector.h"

namespace weft::test {
namespace {

constexpr int kTimeLimitMilliseconds = 20'000;

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
    read_end.reset(ends[0]);
    write_end.reset(ends[1]);
  }

  Descriptor read_end;
  Descriptor write_end;
};

Descriptor open_terminal() {
  Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  EXPECT_TRUE(terminal && grantpt(terminal.get()) == 0 && unlockpt(terminal.get()) == 0);
  return terminal;
}

[[noreturn]] void become_launcher(const Words& arguments, int input, int output) {
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  for (const int number : {SIGHUP, SIGINT}) {
    std::signal(number, SIG_DFL);
  }
  const Words command = Words{mpiexec_path()} + arguments;
  execv(command.front().c_str(), argument_vector(command).data());
  _exit(127);
}

}  // namespace

LiveJob::LiveJob(const Words& arguments, Link link) {
  Pipe input;
  Pipe output;
  Pipe witness;
  Descriptor terminal = link == Link::kTerminal ? open_terminal() : Descriptor();
  process_ = fork();
  if (process_ == 0) {
    setsid();
    fcntl(witness.write_end.get(), F_SETFD, 0);
    if (terminal) {
      const int side = open(ptsname(terminal.get()), O_RDWR | O_CLOEXEC);
      become_launcher(arguments, side, side);
    }
    become_launcher(arguments, input.read_end.get(), output.write_end.get());
  }
  witness_ = std::move(witness.read_end);
  input_ = terminal ? Descriptor(fcntl(terminal.get(), F_DUPFD_CLOEXEC, 0)) : std::move(input.write_end);
  output_ = terminal ? std::move(terminal) : std::move(output.read_end);
  output_probe_ = std::move(output.write_end);
}

LiveJob::~LiveJob() {
  if (process_ > 0 && !nothing_is_left()) {
    kill(-process_, SIGKILL);
  }
  waitpid(process_, nullptr, 0);
}

void LiveJob::type(const std::string& text) const {
  EXPECT_EQ(write(input_.get(), text.data(), text.size()), std::ssize(text));
}

void LiveJob::signal(int number) const {
  EXPECT_EQ(kill(process_, number), 0);
}

bool LiveJob::await(const std::string& text) {
  while (seen_.find(text) == std::string::npos) {
    pollfd readable{output_.get(), POLLIN};
    std::array<char, 4096> block{};
    if (poll(&readable, 1, kTimeLimitMilliseconds) != 1) {
      return false;
    }
    const ssize_t count = read(output_.get(), block.data(), block.size());
    if (count <= 0) {
      return false;
    }
    seen_.append(block.data(), static_cast<std::size_t>(count));
  }
  return true;
}

// The kernel has no event for a pipe that fills.
bool LiveJob::await_full_pipe() const {
  for (int waited = 0; waited < kTimeLimitMilliseconds; ++waited) {
    pollfd writable{output_probe_.get(), POLLOUT};
    if (poll(&writable, 1, 0) == 0) {
      return true;
    }
    poll(nullptr, 0, 1);
  }
  return false;
}

int LiveJob::wait() {
  int wait_status = 0;
  EXPECT_EQ(waitpid(process_, &wait_status, 0), process_);
  return wait_status;
}

bool LiveJob::nothing_is_left(std::chrono::milliseconds patience) const {
  pollfd closed{witness_.get(), POLLIN};
  return poll(&closed, 1, static_cast<int>(patience.count())) == 1;
}

}  // namespace weft::test
