#include "tests/gpusim/interpreter/launch.h"

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/interpreter/block.h"
#include "tests/gpusim/interpreter/source_line.h"

namespace weft::gpusim {
namespace {

// Gives the CPU away while a kernel waits: what it waits for may need this very core.
class Backoff {
 public:
  void reset() { idle_rounds_ = 0; }

  void pause() {
    constexpr int kYields = 8;
    constexpr int kLongestSleep = 40;
    constexpr std::chrono::microseconds kSleepStep{10};
    idle_rounds_ = std::min(idle_rounds_ + 1, kYields + kLongestSleep);
    if (idle_rounds_ <= kYields) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for((idle_rounds_ - kYields) * kSleepStep);
    }
  }

 private:
  int idle_rounds_ = 0;
};

// Starts one more block in each round, so blocks that neither wait nor are delayed run one after another in
// the same storage. They become resident in the order of their numbers, as on real cards.
void run_blocks(Launch& launch, Environment& environment) {
  std::vector<std::unique_ptr<Block>> blocks;  // the first `resident` are running
  std::size_t resident = 0;
  std::uint64_t started = 0;
  Backoff backoff;
  WarpSchedule schedule(launch.seed);
  const auto fingerprint = [&] {
    std::uint64_t sum = started;
    for (std::size_t index = 0; index < resident; ++index) {
      sum += blocks[index]->hash_registers();
    }
    return sum;
  };
  while ((resident > 0 || started < volume(launch.grid)) && !environment.is_cancelled()) {
    Activity activity = resident == 0 ? Activity::kWaiting : Activity::kNone;
    if (started < volume(launch.grid) && launch.card->admit_block()) {
      if (resident == blocks.size()) {
        blocks.push_back(std::make_unique<Block>(launch, environment, schedule));
      }
      blocks[resident++]->start(started++);
      activity = Activity::kProgress;
    }
    for (std::size_t index = resident; index-- > 0;) {
      activity = std::max(activity, blocks[index]->run_turn());
      if (blocks[index]->is_finished()) {
        std::swap(blocks[index], blocks[--resident]);
        launch.card->retire_block();
      }
    }
    const bool was_busy = std::exchange(launch.is_busy, activity == Activity::kProgress);
    if (activity == Activity::kProgress) {
      launch.card->note_progress();
      backoff.reset();
    } else if (activity == Activity::kWaiting && !was_busy) {
      launch.card->note_waiting(fingerprint);
      backoff.pause();
    }
  }
}

}  // namespace

std::string describe(const Spin& spin) {
  return spin.instruction.empty() ? ""
                                  : concat("block ", spin.block, ", thread ", spin.thread, " polls ",
                                           hex(spin.address), " at ", source_line(spin.instruction));
}

int resident_blocks_per_multiprocessor(std::uint64_t threads, std::size_t shared_bytes) {
  const std::uint64_t warps = (threads + kWarpSize - 1) / kWarpSize;
  const std::uint64_t by_threads = kThreadsPerMultiprocessor / kWarpSize / warps;
  const std::uint64_t by_memory = kSharedBytesPerMultiprocessor / std::max<std::size_t>(shared_bytes, 1);
  return static_cast<int>(std::min<std::uint64_t>({by_threads, by_memory, kBlocksPerMultiprocessor}));
}

std::optional<Fault> execute(Launch& launch, Environment& environment) {
  // A thread inherits its creator's rounding mode and its treatment of subnormal numbers.
  std::fesetenv(FE_DFL_ENV);
  try {
    run_blocks(launch, environment);
  } catch (const Fault& fault) {
    return Fault{fault.kind, concat("kernel ", launch.program->name, ", ", fault.message)};
  }
  return std::nullopt;
}

}  // namespace weft::gpusim
