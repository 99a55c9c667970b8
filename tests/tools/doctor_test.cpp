// `weft doctor` on the host. gpu_test.cpp has its checks of GPUs.

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <thread>

#include "tests/tools/launch.h"
#include "tests/tools/made_up_machine.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;

CommandResult doctor(const Words& variables = {}) {
  return run({{"sh", "-c", R"(ulimit -l 32 && exec "$0" doctor)", built("bin/weft")}, variables});
}

TEST(Doctor, FindsThatNeighboursCannotBeRead) {
  // The filter holds for this thread, and for what it starts.
  std::thread([] {
    std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog filter{rules.size(), rules.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
    const CommandResult result = doctor();
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_THAT(result.output,
                ContainsRegex("FIX +ptrace .*not permitted.*-> (give the container|run 'sysctl)"));
  }).join();
}

TEST(Doctor, FindsAMistypedSetting) {
  EXPECT_THAT(doctor({"WEFT_TRANSPOT=ucx"}).output, ContainsRegex("FIX +settings .*WEFT_TRANSPORT"));
  EXPECT_THAT(doctor({"WEFT_TRANSPORT=tcp"}).output, ContainsRegex("FIX +settings .*'tcp'"));
}

#if WEFT_HAVE_HWLOC

TEST(Doctor, MindsTheLimitOfLockedMemoryOnlyBesideRdmaCards) {
  const Scratch scratch;
  const std::string with_cards = scratch.write("machine.xml", two_package_machine({0}, {1}));
  EXPECT_THAT(doctor({"HWLOC_XMLFILE=" + with_cards}).output,
              ContainsRegex("FIX +locked memory +the limit is 32 KiB.*ulimit -l unlimited"));
  EXPECT_THAT(doctor({"HWLOC_SYNTHETIC=core:2 pu:1"}).output,
              ContainsRegex("ok +locked memory +the limit is 32 KiB"));
}

#endif

}  // namespace
}  // namespace weft::test
