// Whole programs under the gpusim command.

#include "tests/support/command.h"

#include <gmock/gmock.h>

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

constexpr int kUnsupported = 70;

CommandResult gpusim(std::vector<std::string> arguments, std::vector<std::string> environment = {}) {
  arguments.insert(arguments.begin(), built("bin/gpusim"));
  return run({.arguments = arguments,
              .environment = std::move(environment),
              .time_limit = std::chrono::seconds(60)});
}

std::string scenarios() {
  return built("tests/bin/gpusim_scenarios");
}

std::string ipc_pair() {
  return built("tests/bin/gpusim_ipc_pair");
}

void expect_output(const CommandResult& result, const std::string& output) {
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  EXPECT_EQ(result.output, output);
}

void expect_fault(const std::string& scenario, const std::string& output, const std::string& report) {
  const CommandResult result = gpusim({"--devices", "2", scenarios(), scenario});
  expect_output(result, output + "\n");
  EXPECT_THAT(result.errors, ContainsRegex(report));
  const CommandResult twin = gpusim({"--devices", "2", scenarios(), scenario, "corrected"});
  EXPECT_THAT(twin.output, testing::EndsWith("cudaSuccess\n"));
  EXPECT_EQ(twin.errors, "");
}

void expect_end(const std::vector<std::string>& arguments, int exit_code, const std::string& message) {
  const CommandResult result = gpusim(arguments);
  EXPECT_EQ(result.exit_code, exit_code);
  EXPECT_THAT(result.errors, ContainsRegex(message));
}

TEST(Checks, TheLastWordOfAnAllocationIsInBounds) {
  expect_fault("last-word", "cudaSuccess", "^$");
}

TEST(Checks, AWritePastTheEndNamesKernelInstructionAndAddress) {
  expect_fault("past-the-end", "cudaErrorIllegalAddress",
               "kernel .*write_word.*thread 0, at 'st.global.* 4 bytes at 0x[0-9a-f]+ is out of "
               "bounds.*offset 100 .* 102 bytes");
}

TEST(Checks, AMisalignedWriteIsReported) {
  expect_fault("misaligned", "cudaErrorMisalignedAddress",
               "write_word.*st.global.* at 0x[0-9a-f]+2 is misaligned");
}

TEST(Checks, AReadPastSharedMemoryIsReported) {
  expect_fault("past-shared-memory", "cudaErrorIllegalAddress", "ld.shared.*16 bytes of shared memory");
}

TEST(Checks, KernelsCannotUseFreedOrPageableMemory) {
  expect_fault("use-after-free", "cudaErrorIllegalAddress", "in no device, managed or pinned allocation");
  expect_fault("pageable", "cudaErrorIllegalAddress", "in no device, managed or pinned allocation");
}

TEST(Checks, APeerMustBeEnabled) {
  expect_fault("peer", "cudaErrorIllegalAddress", "device 0, to which device 1 has not enabled peer access");
}

TEST(Checks, ABarrierThatCannotCompleteIsReported) {
  expect_fault("deadlock", "cudaErrorLaunchFailure", "wait_at_barriers.*deadlock");
}

TEST(Checks, KernelsPrintAndAssert) {
  expect_fault("assert", "values   7 2.5 10000000000%\ncudaErrorAssert",
               "scenarios.cu:[0-9]+: assertion failed: value == 0");
}

TEST(Checks, TheCpuFaultsOnDeviceMemory) {
  const CommandResult result = gpusim({"sh", "-c", "ulimit -c 0; exec \"$0\" cpu-read", scenarios()});
  EXPECT_NE(result.exit_code, 0);
  EXPECT_EQ(result.output, "");
  EXPECT_THAT(result.errors, HasSubstr("the CPU touched device memory at 0x"));
}

TEST(Checks, AnUnknownInstructionOrModifierEndsTheProcess) {
  expect_end({scenarios(), "unknown-instruction"}, kUnsupported,
             "use_unknown_instruction.*unknown instruction 'pmevent 7'");
  expect_end({scenarios(), "unknown-modifier"}, kUnsupported, "unknown instruction 'prmt.b32.f4e");
}

TEST(Checks, AnUnknownCallEndsTheProcess) {
  expect_end({scenarios(), "unknown-driver-call"}, kUnsupported, "not supported: the call cuArrayDestroy");
  expect_end({scenarios(), "unknown-runtime-call"}, kUnsupported, "not supported: the call cudaFreeArray");
}

TEST(Checks, TheDriverMustBeInitialized) {
  expect_output(gpusim({scenarios(), "before-init"}), "CUDA_ERROR_NOT_INITIALIZED\ncudaSuccess\n");
}

TEST(Checks, AProgramWithoutPtxIsToldSo) {
  const CommandResult result = gpusim({scenarios() + "_without_ptx", "last-word"});
  expect_output(result, "cudaErrorNoKernelImageForDevice\n");
  EXPECT_THAT(result.errors, HasSubstr("holds no PTX"));
}

TEST(Devices, ChildrenOfAShellSeeThem) {
  expect_output(gpusim({"--devices", "2", "sh", "-c", "\"$0\" list | cat", scenarios()}),
                "Weft simulated GPU, uuid 00, peer 0\nWeft simulated GPU, uuid 01, peer 1\ncudaSuccess\n");
}

TEST(Devices, KeepTheirUuidsUnderCudaVisibleDevices) {
  expect_output(gpusim({"--devices", "4", "--no-peer-access", scenarios(), "list"},
                       {"CUDA_VISIBLE_DEVICES=3,GPU-01,7,0"}),
                "Weft simulated GPU, uuid 03, peer 0\nWeft simulated GPU, uuid 01, peer 0\ncudaSuccess\n");
  expect_output(gpusim({scenarios(), "list"}, {"CUDA_VISIBLE_DEVICES="}), "cudaErrorNoDevice\n");
}

TEST(Ipc, KernelsOfTwoProcessesWaitForEachOthersPackets) {
  for (const char* devices : {"1", "2"}) {
    expect_output(gpusim({"--devices", devices, ipc_pair(), "packets"}),
                  "open: CUDA_SUCCESS\nsum " + std::to_string(3 << 19) + "\n");
  }
}

TEST(Ipc, PeerAccessCanBeAbsentOrBrokenBetweenDevicesOnly) {
  const std::string works = "open: CUDA_SUCCESS\nreceived 5\n";
  expect_output(gpusim({"--devices", "2", ipc_pair(), "word"}), works);
  expect_output(gpusim({"--devices", "2", "--no-peer-access", ipc_pair(), "word"}),
                "open: CUDA_ERROR_PEER_ACCESS_UNSUPPORTED\nreceived 0\n");
  expect_output(gpusim({"--devices", "2", "--lose-peer-writes", ipc_pair(), "word"}),
                "open: CUDA_SUCCESS\nreceived 0\n");
  expect_output(gpusim({"--no-peer-access", ipc_pair(), "word"}), works);
  expect_output(gpusim({"--lose-peer-writes", ipc_pair(), "word"}), works);
}

TEST(Ipc, OpensAreCountedAndStaleHandlesAreRefused) {
  expect_output(gpusim({"--devices", "2", ipc_pair(), "reuse"}),
                "first: CUDA_SUCCESS\n"
                "again: CUDA_SUCCESS\n"
                "new while old is open: CUDA_ERROR_ALREADY_MAPPED\n"
                "old after its free: CUDA_ERROR_INVALID_HANDLE\n"
                "new: CUDA_SUCCESS\n");
}

TEST(Options, HelpShowsAnExample) {
  const CommandResult result = gpusim({"--help"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(result.output, HasSubstr("Example:\n  gpusim --devices"));
}

TEST(Options, MistakesAreNamed) {
  expect_end({}, 2, "no command");
  expect_end({"--devices"}, 2, "--devices needs a number");
  expect_end({"--devices", "0", "true"}, 2, "from 1 to 64, not '0'");
  expect_end({"--device", "2", "true"}, 2, "unknown option '--device'");
  expect_end({"no-such-program"}, 127, "cannot run 'no-such-program'");
}

TEST(Options, ACardHasTheMultiprocessorsAskedFor) {
  expect_output(gpusim({"--multiprocessors", "132", scenarios(), "multiprocessors"}), "132\ncudaSuccess\n");
  expect_end({"--multiprocessors", "0", "true"}, 2, "--multiprocessors takes a number from 1 to 256");
}

TEST(Options, TheCommandKeepsItsArgumentsAndExitCode) {
  expect_end({"--", "sh", "-c", "echo $0 >&2; exit 9", "--help"}, 9, "^--help");
}

}  // namespace
}  // namespace weft::test
