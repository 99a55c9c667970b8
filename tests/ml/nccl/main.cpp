// usage: nccl_library_test processes|threads RANKS SCENARIO...
//
// Runs each scenario in new processes, on real or simulated GPUs, with Weft's libnccl.so.2 and no launcher.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <thread>

#include "tests/ml/nccl/rank.h"

namespace weft::test {
namespace {

const Scenario& find_scenario(std::string_view name) {
  for (const auto scenarios : {communicator_scenarios(), data_scenarios(), failure_scenarios()}) {
    if (const auto found = std::ranges::find(scenarios, name, &Scenario::name); found != scenarios.end()) {
      return *found;
    }
  }
  throw std::runtime_error(concat("there is no scenario ", name));
}

void run_rank(const Scenario& scenario, Board& board, int rank, int size) {
  try {
    Rank self(board, rank, size);
    scenario.run(self);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s failed in rank %d: %s\n", scenario.name.data(), rank, failure.what());
    _exit(1);
  }
}

[[noreturn]] void run_process(const Scenario& scenario, Board& board, int first_rank, int ranks, int size) {
  std::vector<std::thread> threads;
  for (int rank = first_rank + 1; rank < first_rank + ranks; ++rank) {
    threads.emplace_back([&, rank] { run_rank(scenario, board, rank, size); });
  }
  run_rank(scenario, board, first_rank, size);
  std::ranges::for_each(threads, &std::thread::join);
  std::exit(0);
}

bool passes(const Scenario& scenario, int size, int ranks_per_process) {
  void* const shared =
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  expect(shared != MAP_FAILED, "mmap failed");
  std::vector<pid_t> children;
  for (int rank = 0; rank < size; rank += ranks_per_process) {
    children.push_back(fork());
    expect(children.back() >= 0, "fork failed");
    if (children.back() == 0) {
      run_process(scenario, *static_cast<Board*>(shared), rank, ranks_per_process, size);
    }
  }
  for (int status = 0; !children.empty();) {
    std::erase(children, wait(&status));
    if (status != 0) {
      std::ranges::for_each(children, [](pid_t child) { kill(child, SIGKILL); });
      std::printf("%s: a process ended with the status %d\n", scenario.name.data(), status);
      return false;
    }
  }
  return true;
}

}  // namespace
}  // namespace weft::test

int main(int argc, char** argv) {
  if (argc < 4) {
    return 2;
  }
  const int size = std::stoi(argv[2]);
  for (int index = 3; index < argc; ++index) {
    if (!weft::test::passes(weft::test::find_scenario(argv[index]), size,
                            std::string_view(argv[1]) == "threads" ? size : 1)) {
      return 1;
    }
    std::printf("%s passed\n", argv[index]);
    std::fflush(stdout);
  }
  return 0;
}
