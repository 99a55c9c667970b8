// Ranks and their GPUs: placement, the launcher's options, and what MPI and `weft info` say.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "host/topology/gpu_placement.h"
#include "tests/tools/launch.h"
#include "tests/tools/made_up_machine.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string asker(const char* abi = "abi") {
  return built(concat("tests/bin/ask_for_gpus_", abi));
}

std::string output_of(const Words& command, const Words& environment = {}) {
  const CommandResult result = run({command, environment});
  EXPECT_EQ(result.exit_code, 0) << result.errors;
  return result.output;
}

// What ask_for_gpus.c prints for the argument "system".
std::string answers(bool takes_cuda) {
  const char* kinds = takes_cuda ? "mpi,system,cuda" : "mpi,system";
  return concat("CUDA has started: 0\ncomm: ", kinds, " [system]\nits copy: ", kinds,
                " [unset]\nwin: ", kinds, " [system]\nenvironment: ", kinds,
                " [unset]\nbuild: ", WEFT_HAVE_CUDA, "\ncuda: ", takes_cuda ? "1 1" : "0 0",
                "\nothers: 0 0 0 0 0\nan unknown type is refused: 1\n");
}

TEST(GpuPlacement, RanksTakeGpusInOrderAndShareThemEvenly) {
  const auto gpus_of = [](int rank_count, int gpu_count) {
    std::vector<int> gpus(rank_count);
    for (int rank = 0; rank < rank_count; ++rank) {
      gpus[rank] = gpu_of_rank(rank, rank_count, gpu_count);
    }
    return gpus;
  };
  EXPECT_THAT(gpus_of(2, 4), ElementsAre(0, 1));
  EXPECT_THAT(gpus_of(4, 2), ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(gpus_of(7, 3), ElementsAre(0, 0, 0, 1, 1, 2, 2));
  EXPECT_EQ(gpu_of_rank((1 << 20) - 1, 1 << 20, 4096), 4095);
}

TEST(NoGpu, TheLauncherSaysWhyAndStartsNoRank) {
  const CommandResult result =
      run({{mpiexec_path(), "--gpu-per-rank", "echo", "ran"}, {"CUDA_VISIBLE_DEVICES="}});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_EQ(result.output, "");
  EXPECT_THAT(result.errors, ContainsRegex("^mpiexec: --gpu-per-rank: .*(CUDA|cuInit)"));
  EXPECT_THAT(mpiexec({"--hide-other-gpus", "true"}).errors, HasSubstr("needs --gpu-per-rank"));
}

TEST(NoGpu, EveryAbiSaysNo) {
  for (const char* abi : {"abi", "mpich", "openmpi"}) {
    EXPECT_EQ(output_of({asker(abi), "system"}, {"CUDA_VISIBLE_DEVICES="}), answers(false)) << abi;
  }
  EXPECT_EQ(output_of({asker()}, {"CUDA_VISIBLE_DEVICES="}), "before MPI_Init: 0 0\n");
}

TEST(NoGpu, CudaMemoryIsNeitherGrantedNorAsserted) {
  const Words command = {mpiexec_path(), "-memory-alloc-kinds", "cuda:device,mpi:alloc_mem", asker(),
                         "system,cuda"};
  EXPECT_THAT(output_of(command, {"CUDA_VISIBLE_DEVICES="}),
              HasSubstr("comm: mpi:alloc_mem,mpi,system [unset]\n"));
}

TEST(NoGpu, WeftInfoSaysWhy) {
  const std::string report = output_of({built("bin/weft"), "info"}, {"CUDA_VISIBLE_DEVICES="});
  EXPECT_THAT(report, ContainsRegex("\nGPUs\n  none: [^\n]*(CUDA|cuInit)"));
  EXPECT_THAT(report, HasSubstr("Paths of GPU memory\n  none: "));
}

#if WEFT_HAVE_HWLOC

using Shares = std::vector<CpuSet>;

std::vector<Gpu> gpus_on(const Words& buses) {
  std::vector<Gpu> gpus;
  for (const std::string& bus : buses) {
    gpus.push_back({.bus_id = concat("0000:", bus, ":00.0")});
  }
  return gpus;
}

Machine eight_cores(const CpuSet& allowed = {0, 1, 2, 3, 4, 5, 6, 7}) {
  const Scratch scratch;
  Result<Machine> machine =
      read_machine(allowed, scratch.write("machine.xml", two_package_machine({0, 1, 2, 3}, {4, 5, 6, 7})));
  EXPECT_TRUE(machine.ok()) << machine.status().message();
  return machine.ok() ? *machine : Machine();
}

Shares shares_near(const Machine& machine, const Words& buses, int rank_count) {
  Result<Shares> shares = share_cpus_near_gpus(machine, gpus_on(buses), rank_count);
  EXPECT_TRUE(shares.ok()) << shares.status().message();
  return shares.ok() ? *shares : Shares();
}

TEST(GpuPlacement, RanksDivideTheAllowedCoresNearTheirGpus) {
  const Machine machine = eight_cores();
  EXPECT_EQ(shares_near(machine, {"01", "02", "03", "04"}, 4), (Shares{{4, 5}, {6, 7}, {0, 1}, {2, 3}}));
  EXPECT_EQ(shares_near(machine, {"01", "03", "02"}, 3), (Shares{{4, 5}, {0, 1, 2, 3}, {6, 7}}));
  EXPECT_EQ(shares_near(machine, {"01", "03"}, 1), (Shares{{4, 5, 6, 7}}));
  EXPECT_EQ(shares_near(machine, {"01", "03"}, 4), (Shares{{4, 5}, {6, 7}, {0, 1}, {2, 3}}));
  EXPECT_EQ(shares_near(eight_cores({1, 5, 7}), {"01", "03"}, 2), (Shares{{5, 7}, {1}}));
}

TEST(GpuPlacement, WhatPreventsItIsNamed) {
  const auto reason = [](const Machine& machine, const Words& buses, int rank_count) {
    return std::string(share_cpus_near_gpus(machine, gpus_on(buses), rank_count).status().message());
  };
  EXPECT_EQ(reason(eight_cores(), {"01"}, 5), "of CPUs 4-7 the job may use 4 cores, but needs 5");
  EXPECT_EQ(reason(eight_cores({0, 1}), {"01"}, 1), "of CPUs 4-7 the job may use 0 cores, but needs 1");
  EXPECT_EQ(reason(eight_cores(), {"01", "09"}, 2), "hwloc does not show the GPU at 0000:09:00.0");
  Machine nested = eight_cores();
  nested.slots["0000:02:00.0"].cpus = {4, 6};
  EXPECT_THAT(reason(nested, {"01", "02"}, 2), HasSubstr("4,6, which overlap"));
}

TEST(GpuPlacement, TheNearestActiveCardOfTheBestKindIsChosen) {
  Machine machine = eight_cores();
  const std::map<std::string, std::string> expected = {
      {"01", "mlx5_2:1"}, {"02", "mlx5_2:1"}, {"03", "mlx5_0:1"}, {"04", "mlx5_0:1"}};
  for (const auto& [bus, port] : expected) {
    EXPECT_THAT(nearest_ports(machine, concat("0000:", bus, ":00.0")), ElementsAre(port)) << bus;
  }
  EXPECT_THAT(nearest_ports(machine, "0000:09:00.0"), IsEmpty());
  std::erase_if(machine.cards, [](const NetworkCard& card) { return card.name == "mlx5_0"; });
  EXPECT_THAT(nearest_ports(machine, "0000:03:00.0"), IsEmpty());
}

#endif

#if WEFT_HAVE_SIMULATOR

const Words kClean = {"env", "-u", "CUDA_VISIBLE_DEVICES", "-u", "UCX_NET_DEVICES", "-u", "UCX_TLS"};

// `variables` are those of the command.
Words on_four_gpus(const Words& variables, const Words& command) {
  return kClean + variables + Words{built("bin/gpusim"), "--devices", "4"} + command;
}

std::string uuid(int card) {
  return concat("GPU-0", card, "576566-7420-7369-6d75-6c6174696f6e");
}

// What each rank's shell makes of `text`.
Words ranks_see(const std::string& text, const Words& options, const Words& variables = {}) {
  const Words program = {"sh", "-c", concat("echo \"$PMI_RANK ", text, '"')};
  Words lines = lines_of(
      output_of(on_four_gpus(variables, Words{mpiexec_path(), "--gpu-per-rank"} + options + program)));
  std::sort(lines.begin(), lines.end());
  for (std::string& line : lines) {
    line.erase(0, 2);
  }
  return lines;
}

TEST(SimulatedGpus, EachRankSeesItsOwnFirstAmongThoseThatTheUserLeft) {
  const std::string first = uuid(3) + ',' + uuid(1);
  EXPECT_THAT(ranks_see("$CUDA_VISIBLE_DEVICES", {"-n", "3"}, {"CUDA_VISIBLE_DEVICES=3,1"}),
              ElementsAre(first, first, uuid(1) + ',' + uuid(3)));
  EXPECT_THAT(ranks_see("$CUDA_VISIBLE_DEVICES", {"--hide-other-gpus", "-n", "2"}),
              ElementsAre(uuid(0), uuid(1)));
}

TEST(SimulatedGpus, TheLauncherItselfNeverLoadsTheDriver) {
  const CommandResult result =
      run({kClean + Words{mpiexec_path(), "--gpu-per-rank", "sh", "-c", "cat /proc/$PPID/maps"},
           {"LD_LIBRARY_PATH=" + built("tests/gpusim/lib")}});
  EXPECT_THAT(result.output, HasSubstr("mpiexec")) << result.errors;
  EXPECT_THAT(result.output, testing::Not(HasSubstr("libcuda")));
}

TEST(SimulatedGpus, AnEmptySelectionIsNamed) {
  EXPECT_EQ(
      run({on_four_gpus({"CUDA_VISIBLE_DEVICES=7"}, {mpiexec_path(), "--gpu-per-rank", "true"})}).errors,
      "mpiexec: --gpu-per-rank: CUDA finds no GPU with CUDA_VISIBLE_DEVICES='7'\n");
}

TEST(SimulatedGpus, EveryAbiSaysYesUnlessTheyAreHiddenOrSwitchedOff) {
  for (const char* abi : {"abi", "mpich", "openmpi"}) {
    EXPECT_EQ(output_of(on_four_gpus({}, {asker(abi), "system"})), answers(true)) << abi;
  }
  EXPECT_EQ(output_of(on_four_gpus({}, {asker()})), "before MPI_Init: 1 1\n");
  for (const char* variable : {"WEFT_GPU=off", "CUDA_VISIBLE_DEVICES="}) {
    EXPECT_EQ(output_of(on_four_gpus({variable}, {asker(), "system"})), answers(false)) << variable;
    EXPECT_EQ(output_of(on_four_gpus({variable}, {asker()})), "before MPI_Init: 0 0\n") << variable;
  }
}

TEST(SimulatedGpus, KindsThatAreRequestedOrAssertedComeBackAsWritten) {
  const auto ask = [](const char* asserted) {
    const char* requested = "cuda:managed,rocm,system,cuda:texture,cuda:managed";
    return output_of(on_four_gpus({}, {mpiexec_path(), "-memory-alloc-kinds", requested, asker(), asserted}));
  };
  EXPECT_THAT(ask("cuda:device,mpi"), HasSubstr("win: cuda:managed,system,mpi,cuda [cuda:device,mpi]\n"));
  EXPECT_THAT(ask("cuda,rocm"), HasSubstr("comm: cuda:managed,system,mpi,cuda [unset]\n"));
  EXPECT_THAT(ask(""), HasSubstr("comm: cuda:managed,system,mpi,cuda []\n"));
}

TEST(SimulatedGpus, WeftInfoShowsThePathsThatTransfersTake) {
  struct Case {
    Words variables;
    Words simulator_options;
    Words patterns;
  };
  const Case cases[] = {
      {{"WEFT_UCX_GPU=off"},
       {},
       {"from GPU 0 to GPU 1", "cudaMalloc +one copy", "8 bytes +one copy", "strided +one copy",
        "uneven blocks +two copies[^\n]*layout", "to managed +one copy",
        "  managed +two copies[^\n]*cover managed", "cudaMallocAsync +two copies", "cuMemCreate +two copies",
        "host to GPU +through pinned", "GPU to host +through pinned",
        "all memory +(through pinned[^\n]*WEFT_UCX_GPU|none)"}},
      {{"CUDA_VISIBLE_DEVICES=2", "WEFT_GPU_MAPPED_BYTES=4K", "WEFT_GPU_EAGER_BYTES=8"},
       {},
       {"another process on it", "cudaMalloc +two copies[^\n]*WEFT_GPU_MAPPED_BYTES",
        "8 bytes +through the host"}},
      {{"WEFT_UCX_GPU=on"},
       {"--no-peer-access"},
       {"peer access to GPUs +none", "cudaMalloc +through pinned",
        "registered with UCX +WEFT_UCX_GPU is on|all memory +(through pinned[^\n]*UCX|none)"}},
      {{},
       {"--lose-peer-writes"},
       {"to GPUs +1,2,3", "cudaMalloc +through pinned", "trial write did not arrive"}},
      {{"WEFT_GPU=off"}, {}, {"Paths of GPU memory\n  none: WEFT_GPU is off"}},
  };
  for (const Case& each : cases) {
    const CommandResult result =
        run({on_four_gpus(each.variables, each.simulator_options + Words{built("bin/weft"), "info"})});
    EXPECT_EQ(result.exit_code, 0) << result.errors;
    for (const std::string& pattern : each.patterns) {
      EXPECT_THAT(result.output + result.errors, ContainsRegex(pattern));
    }
  }
}

TEST(SimulatedGpus, TheDoctorFindsWhatIsWrongWithThem) {
  const auto expect = [](const Words& variables, const Words& options, const std::string& pattern) {
    const CommandResult result = run({on_four_gpus(variables, options + Words{built("bin/weft"), "doctor"})});
    EXPECT_THAT(result.output, ContainsRegex(pattern));
    EXPECT_EQ(result.exit_code, result.output.find("FIX") == std::string::npos ? 0 : 1);
  };
  expect({}, {}, "ok +CUDA driver +4 GPU.*ok +peer access +a trial between GPU 0 and GPU 1 has passed");
  expect({}, {"--no-peer-access"}, "FIX +peer access +GPU 0 reaches 0 of the other 3.*-> choose GPUs");
  expect({}, {"--lose-peer-writes"}, "FIX +peer access +the driver offers it.*-> turn PCIe ACS off");
  expect({"WEFT_GPU=off"}, {}, "FIX +CUDA driver +WEFT_GPU is off");
}

#if WEFT_HAVE_HWLOC

class SimulatedMachine : public testing::Test {
 protected:
  std::string described_as(const CpuSet& first_package, const CpuSet& second_package) const {
    return "HWLOC_XMLFILE=" +
           scratch_.write("machine.xml", two_package_machine(first_package, second_package));
  }

 private:
  Scratch scratch_;
};

TEST_F(SimulatedMachine, RanksRunNearTheirGpus) {
  const CpuSet allowed = allowed_cpus();
  if (allowed.size() < 2) {
    GTEST_SKIP() << "this machine has one CPU";
  }
  const Words variables = {described_as({allowed[0]}, {allowed[1]}), "CUDA_VISIBLE_DEVICES=0,2"};
  const std::string cpus = concat("$(", built("tests/bin/show_cpus"), ')');
  EXPECT_THAT(ranks_see(cpus, {"-n", "2"}, variables),
              ElementsAre(concat(allowed[1], ' '), concat(allowed[0], ' ')));
  EXPECT_THAT(run({on_four_gpus(variables, {mpiexec_path(), "--gpu-per-rank", "-n", "3", "true"})}).errors,
              HasSubstr("ranks are not bound near their GPUs"));
}

TEST_F(SimulatedMachine, RanksGetTheirNearestCardsUnlessTheUserHasChosen) {
  const std::string machine = described_as({0}, {1});
  const Words options = {"--bind-to", "none", "-n", "3"};
  EXPECT_THAT(ranks_see("$UCX_NET_DEVICES", options, {machine}),
              ElementsAre("mlx5_2:1,lo", "mlx5_2:1,lo", "mlx5_0:1,lo"));
  EXPECT_THAT(ranks_see("$UCX_NET_DEVICES", options, {machine, "UCX_NET_DEVICES=eth7"}),
              testing::Each("eth7"));
  EXPECT_THAT(ranks_see("$UCX_NET_DEVICES", options, {machine, "UCX_TLS=tcp"}), testing::Each(""));
}

TEST_F(SimulatedMachine, TheDoctorWantsGpuDirectWhereThereAreRdmaCards) {
  const CommandResult result =
      run({on_four_gpus({described_as({0}, {1}), "WEFT_UCX_GPU=off"}, {built("bin/weft"), "doctor"})});
  EXPECT_THAT(result.output, ContainsRegex("FIX +UCX .*-> (use a UCX that was built with CUDA|install UCX)"));
}

TEST_F(SimulatedMachine, WeftInfoShowsWhatIsNearWhat) {
  const std::string report = output_of(on_four_gpus(
      {described_as({0, 1}, {2, 3}), "CUDA_VISIBLE_DEVICES=3,0"}, {built("bin/weft"), "info", "--machine"}));
  const Words patterns = {
      "package 1 +CPUs 2-3\n",
      "NUMA node 0 +CPUs 0-1 +16 GiB\n",
      "mlx5_1 +0000:b4:00.0 +near CPUs 0-1 +InfiniBand, active ports: none\n",
      concat("GPU 0: [^\n]*\n +UUID +", uuid(3),
             "\n +bus id +0000:04:00.0, near CPUs 0-1\n +peer access to GPUs +1\n"),
      "mlx5_0 .same host bridge., mlx5_2 .far., mlx5_3 .far.\n +ports for its ranks +mlx5_0:1\n",
      "mlx5_0 .far., mlx5_2 .same PCIe switch., mlx5_3 .same CPUs.\n"};
  for (const std::string& pattern : patterns) {
    EXPECT_THAT(report, ContainsRegex(pattern));
  }
}

#endif
#endif

}  // namespace
}  // namespace weft::test
