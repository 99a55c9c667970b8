// UCX is loaded once in a process, so each test here starts a fresh one.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/support/command.h"
#include "tests/ucx_backend/party.h"
#include "ucx_backend/module.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using testing::ExitedWithCode;
using testing::HasSubstr;

class UcxLoading : public testing::Test {
 protected:
  UcxLoading() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

[[noreturn]] void exit_with(bool success) {
  std::_Exit(success ? 0 : 1);
}

// Every signal's handler, flags and blocking, and the alternate stack.
std::string signal_state() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  std::string state = concat(stack.ss_sp);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state += concat(' ', reinterpret_cast<const void*>(action.sa_handler), ' ', action.sa_flags, ' ',
                    sigismember(&blocked, number));
  }
  return state;
}

std::string environment() {
  std::string entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    entries += concat(*entry, '\n');
  }
  return entries;
}

bool survives_ucx(std::string (*observe)()) {
  const std::string before = observe();
  Party first(0);
  Party second(1);
  first.connect(second);
  first.try_send(second.slot(), "hello");
  poll_until({&first, &second}, [&] { return second.message_count == 1; });
  return observe() == before;
}

TEST_F(UcxLoading, LeavesEverySignalAsItWas) {
  EXPECT_EXIT(exit_with(survives_ucx(signal_state)), ExitedWithCode(0), "");
}

TEST_F(UcxLoading, LeavesTheEnvironmentAsItWas) {
  EXPECT_EXIT(exit_with(survives_ucx(environment)), ExitedWithCode(0), "");
}

TEST_F(UcxLoading, HangUpStillEndsTheProcess) {
  const auto hang_up = [] {
    std::signal(SIGHUP, SIG_DFL);
    const Party party(0);
    std::raise(SIGHUP);
  };
  EXPECT_EXIT(hang_up(), testing::KilledBySignal(SIGHUP), "");
}

TEST_F(UcxLoading, UserMayAskForUcxsSignalHandlers) {
  const auto ask = [] {
    setenv("UCX_DEBUG_SIGNO", "SIGUSR1", 1);
    exit_with(!survives_ucx(signal_state));
  };
  EXPECT_EXIT(ask(), ExitedWithCode(0), "");
}

TEST_F(UcxLoading, SettingThatUcxCannotMeetIsAnErrorWithTheCause) {
  const auto start = [] {
    setenv("UCX_TLS", "pigeon", 1);
    setenv("UCX_WARN_INVALID_CONFIG", "n", 1);
    try {
      const Party party(0);
    } catch (const std::runtime_error& failure) {
      report(failure.what());
    }
    exit_with(true);
  };
  EXPECT_EXIT(start(), ExitedWithCode(0), "UCX could not start: .*pigeon");
}

bool listens_on_loopback_only() {
  int listeners = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc/self/fd")) {
    sockaddr_in address{};
    socklen_t length = sizeof(address);
    if (getsockname(std::stoi(entry.path().filename()), reinterpret_cast<sockaddr*>(&address), &length) ==
            0 &&
        address.sin_family == AF_INET) {
      if (address.sin_addr.s_addr != htonl(INADDR_LOOPBACK)) {
        return false;
      }
      ++listeners;
    }
  }
  return listeners > 0;
}

TEST_F(UcxLoading, JobOnOneMachineUsesLoopbackByItself) {
  const auto start = [] {
    unsetenv("UCX_NET_DEVICES");
    unsetenv("UCX_TLS");
    const Party party(0);
    exit_with(listens_on_loopback_only());
  };
  EXPECT_EXIT(start(), ExitedWithCode(0), "");
}

// A copy of this program in a tree of its own.
class MovedProgram {
 public:
  MovedProgram() {
    fs::create_directories(root_ / "bin");
    fs::create_directories(root_ / "lib/weft");
    fs::copy_file("/proc/self/exe", root_ / "bin/program");
  }
  ~MovedProgram() { fs::remove_all(root_); }

  fs::path module() const { return root_ / "lib/weft/libweft_ucx.so"; }
  std::string open_transport() const {
    return run({{root_ / "bin/program", "--gtest_filter=UcxTransport.AddressFits*"}}).output;
  }

 private:
  fs::path root_ = built(concat("tests/ucx_backend/moved/", getpid()));
};

TEST_F(UcxLoading, MissingModuleIsAnErrorThatSaysWhatToDo) {
  EXPECT_THAT(MovedProgram().open_transport(), HasSubstr("Weft was built without it"));
}

TEST_F(UcxLoading, BrokenModuleIsAnErrorThatNamesIt) {
  const MovedProgram program;
  std::ofstream(program.module()) << "not a library";
  EXPECT_THAT(program.open_transport(), HasSubstr("libweft_ucx.so cannot be loaded: "));
}

TEST_F(UcxLoading, ModuleOfAnotherBuildIsRefusedWithBothVersions) {
  std::stringstream original;
  original << std::ifstream(built("lib/weft/libweft_ucx.so")).rdbuf();
  std::string module = original.str();
  const std::size_t id = module.find(ucx::kInterfaceId);
  ASSERT_NE(id, std::string::npos);
  module[id] = 'X';
  const MovedProgram program;
  std::ofstream(program.module()) << module;
  EXPECT_THAT(program.open_transport(),
              HasSubstr(concat("is from another build of Weft: it is X", ucx::kInterfaceId + 1,
                               ", and the library is ", ucx::kInterfaceId)));
}

}  // namespace
}  // namespace weft::test
