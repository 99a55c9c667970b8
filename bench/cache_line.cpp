#include "bench/cache_line.h"

#include <sched.h>

#include <atomic>
#include <cstdint>

#include "host/base/cpu.h"
#include "weft/window.h"

namespace weft::bench {
namespace {

using Word = std::uint64_t;

// Two lines apart, since CPUs fetch them in pairs.
constexpr std::size_t kSpacingWords = 128 / sizeof(Word);

// Rank 0 stores the odd numbers and rank 1 the even ones, each once it has seen the one before.
class Rally {
 public:
  Rally(const Window<Word>& window, Word& outgoing, Word& incoming)
      : window_(window), outgoing_(outgoing), incoming_(incoming) {}

  void operator()(int round_trips) {
    const bool serves = window_.team().rank() == Rank{0};
    for (int trip = 0; trip < round_trips; ++trip, count_ += 2) {
      if (serves) {
        outgoing_.store(count_ + 1, std::memory_order_release);
        await(count_ + 2);
      } else {
        await(count_ + 1);
        outgoing_.store(count_ + 2, std::memory_order_release);
      }
    }
  }

 private:
  void await(Word value) const {
    constexpr unsigned kPollsBeforeYield = 1 << 14;  // the ranks may share a CPU
    for (unsigned polls = 1; incoming_.load(std::memory_order_acquire) != value; ++polls) {
      relax_cpu();  // measured faster than without
      if (polls % kPollsBeforeYield == 0) {
        sched_yield();
      }
    }
  }

  Window<Word> window_;  // keeps the memory
  std::atomic_ref<Word> outgoing_;
  std::atomic_ref<Word> incoming_;
  Word count_ = 0;
};

}  // namespace

std::vector<Exchange> cache_line_exchanges(const Team& pair) {
  const auto own = static_cast<std::size_t>(pair.rank().value);
  if (!pair.is_neighbour(Rank{1 - pair.rank().value})) {
    return {};
  }
  const auto window = Window<Word>::allocate(pair, 3 * kSpacingWords);
  const std::span<Word> words = window.mapped(Rank{0}).value();
  Word& common = words[2 * kSpacingWords];
  return {{"oneline:8", Rally(window, common, common)},
          {"twolines:8", Rally(window, words[own * kSpacingWords], words[(1 - own) * kSpacingWords])}};
}

}  // namespace weft::bench
