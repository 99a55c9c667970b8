#include "tests/device/stress.h"

#include <cstring>
#include <deque>
#include <random>

#include "host/base/bytes.h"
#include "tests/device/local_team.h"
#include "tests/device/test_buffer.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

using coll::gpu::Algorithm;
using coll::gpu::kVectorBytes;

constexpr int kBlocks = 4;
// Every thread then has a whole batch of loads in flight.
constexpr std::size_t kChunkVectors = 2048;
constexpr std::size_t kRounds = 3;
constexpr std::size_t kPacketBytes = 16 * kKiB;
constexpr std::size_t kShifts = 4096;

// Each call reduces another window of the same inputs, so it finds other values in the scratch than it needs,
// and one reference serves all calls.
class Stress {
 public:
  Stress(int ranks, Algorithm algorithm, std::size_t queued_calls)
      : round_bytes_(kChunkVectors * kVectorBytes * kBlocks * ranks),
        team_(ranks, {.packet_bytes = kPacketBytes,
                      .round_bytes = round_bytes_,
                      .blocks = kBlocks,
                      .forced = algorithm}),
        problem_{.count = (largest_bytes() + kShifts * kVectorBytes) / sizeof(int), .seed = 1},
        expected_(problem_.result(ranks)),
        seen_(Memory::kPinned, largest_bytes()),
        windows_(queued_calls),
        random_(ranks) {
    const coll::gpu::Plan plan = team_.plan(largest_bytes());
    expect(plan.steps > kRounds && 1U << plan.chunk_shift >= kChunkVectors, "the longest call is too short");
    for (int rank = 0; rank < ranks; ++rank) {
      inputs_.emplace_back(Memory::kDevice, problem_.size_bytes()).write(problem_.input(rank));
      outputs_.emplace_back(Memory::kDevice, queued_calls * largest_bytes());
    }
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  }

  void run_queue(int number) {
    choose_windows();
    // One rank has all its calls queued before any other starts, or the ranks take turns at coming first.
    const int eager_rank = number % 2 == 0 ? number / 2 % team_.size() : -1;
    for (std::size_t call = 0; eager_rank >= 0 && call < windows_.size(); ++call) {
      launch(eager_rank, call);
    }
    for (std::size_t call = 0; call < windows_.size(); ++call) {
      const std::size_t first = random_();
      for (int turn = 0; turn < team_.size(); ++turn) {
        if (const auto rank = static_cast<int>((first + turn) % team_.size()); rank != eager_rank) {
          launch(rank, call);
        }
      }
    }
    team_.wait();
    for (std::size_t call = 0; call < windows_.size(); ++call) {
      for (int rank = 0; rank < team_.size(); ++rank) {
        expect(is_right(rank, call), "rank ", rank, " of ", team_.size(), " has a wrong result in call ",
               call, " of queue ", number, ", which has ", windows_[call].size_bytes, " bytes");
      }
    }
  }

 private:
  struct Window {
    std::size_t offset = 0;
    std::size_t size_bytes = 0;
  };

  std::size_t largest_bytes() const { return kRounds * round_bytes_; }
  std::byte* output(int rank, std::size_t call) const {
    return outputs_[rank].data() + call * largest_bytes();
  }

  // Every third call has several rounds. The others, as packets or not, are short enough to stay in a
  // cache.
  void choose_windows() {
    for (std::size_t call = 0; call < windows_.size(); ++call) {
      const std::size_t short_count = 1 + random_() % (2 * kPacketBytes / sizeof(int));
      windows_[call] = {.offset = random_() % kShifts * kVectorBytes,
                        .size_bytes = call % 3 == 0 ? largest_bytes() : short_count * sizeof(int)};
    }
  }

  void launch(int rank, std::size_t call) {
    const Window& window = windows_[call];
    team_.launch(rank, inputs_[rank].data() + window.offset, output(rank, call), window.size_bytes,
                 problem_.reduction);
  }

  bool is_right(int rank, std::size_t call) const {
    const Window& window = windows_[call];
    check(cudaMemcpy(seen_.data(), output(rank, call), window.size_bytes, cudaMemcpyDefault), "cudaMemcpy");
    return std::memcmp(seen_.data(), &expected_[window.offset], window.size_bytes) == 0;
  }

  std::size_t round_bytes_;
  LocalTeam team_;
  Problem problem_;
  Data expected_;
  TestBuffer seen_;
  std::deque<TestBuffer> inputs_;
  std::deque<TestBuffer> outputs_;
  std::vector<Window> windows_;
  std::mt19937 random_;
};

void run_queues(int ranks, int queues, std::size_t queued_calls) {
  for (const Algorithm algorithm : {Algorithm::kOneShot, Algorithm::kTwoShot, Algorithm::kRing}) {
    Stress stress(ranks, algorithm, queued_calls);
    for (int number = 0; number < queues; ++number) {
      stress.run_queue(number);
    }
  }
}

}  // namespace

void no_call_of_a_long_queue_reads_stale_data() {
  if (gpusim::read_counters()) {
    run_queues(2, 1, 3);
    return;
  }
  for (const int ranks : {2, 4, 8}) {
    run_queues(ranks, 80 / ranks, 60);
  }
}

}  // namespace weft::test
