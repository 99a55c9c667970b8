// Counts the solutions of the n-queens puzzle by work stealing, and checks the count against one rank's.
//
// Rank 0 starts with the empty board. A rank that runs dry asks a random other for half of its boards.
//
// The search ends by weight throwing. A board with k free rows stands for the k! ways to fill them, so the
// empty one weighs n!. Ranks report the weight that they have ruled out or solved, and all is done when rank
// 0 has heard of n!.

#include <weft/weft.h>

#include <bit>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "command_line.h"

namespace {

constexpr const char* kHelp = R"(usage: work_stealing

Counts the solutions of the n-queens puzzle by work stealing with active messages, and checks the count.

example: mpiexec -n 4 work_stealing
)";

constexpr int kQueens = 11;

constexpr std::int64_t factorial(int n) {
  return n == 0 ? 1 : n * factorial(n - 1);
}

// The squares of the next row that the queens so far attack.
struct Board {
  std::uint32_t columns = 0;
  std::uint32_t rising = 0;
  std::uint32_t falling = 0;
};

struct Tally {
  std::int64_t solutions = 0;
  std::int64_t weight = 0;
};

// Replaces the last board by its successors.
void expand(std::vector<Board>& boards, Tally& tally) {
  const Board board = boards.back();
  boards.pop_back();
  const int free_rows = kQueens - std::popcount(board.columns);
  if (free_rows == 0) {
    ++tally.solutions;
    ++tally.weight;
    return;
  }
  for (std::uint32_t square = 1; square < 1U << kQueens; square <<= 1) {
    if ((square & (board.columns | board.rising | board.falling)) == 0) {
      boards.push_back({board.columns | square, (board.rising | square) << 1, (board.falling | square) >> 1});
    } else if ((square & board.columns) == 0) {
      tally.weight += factorial(free_rows - 1);
    }
  }
}

class Worker {
 public:
  explicit Worker(weft::Runtime& runtime)
      : runtime_(runtime), world_(runtime.world()), random_(static_cast<unsigned>(world_.rank().value) + 1) {
    loot_ = runtime.on_reply("loot", [this](weft::ReplyToken, weft::Medium loot) { take(loot.as<Board>()); });
    steal_ = runtime.on_request("steal", [this](weft::RequestToken token) { give_half(token); });
    report_ =
        runtime.on_request("report", [this](weft::RequestToken token, Tally part) { add(token, part); });
    stop_ = runtime.on_request("stop", [this](weft::RequestToken) { is_stopped_ = true; });
    if (world_.rank() == weft::Rank{0}) {
      boards_.emplace_back();
    }
    world_.barrier();  // every rank now has its handlers
  }

  // Gives the number of solutions, in rank 0.
  std::int64_t run() {
    while (!is_stopped_) {
      work();
      steal();
    }
    runtime_.drain();
    world_.barrier();  // no message is on its way to this worker's handlers
    std::printf("rank %d expanded %ld boards and stole %ld\n", world_.rank().value, expanded_, stolen_);
    return total_.solutions;
  }

 private:
  void work() {
    Tally tally;
    while (!boards_.empty()) {
      expand(boards_, tally);
      if (++expanded_ % 64 == 0) {
        runtime_.progress();  // thieves are served here
      }
    }
    if (tally.weight != 0) {
      report_.send(weft::Rank{0}, tally);
    }
  }

  void steal() {
    is_stealing_ = true;
    steal_.send(weft::Rank{static_cast<int>(random_() % static_cast<unsigned>(world_.size()))});
    runtime_.wait_until([&] { return !is_stealing_; });
  }

  // The oldest boards hold the most work. For a neighbour they are written straight into its queue.
  void give_half(weft::RequestToken& token) {
    auto loot = token.prepare_reply(loot_, {.most_bytes = boards_.size() / 2 * sizeof(Board)});
    const std::size_t count = loot.buffer().size() / sizeof(Board);
    if (count != 0) {
      std::memcpy(loot.buffer().data(), boards_.data(), count * sizeof(Board));
      boards_.erase(boards_.begin(), boards_.begin() + static_cast<std::ptrdiff_t>(count));
    }
    loot.commit(count * sizeof(Board));
  }

  void take(std::span<const Board> loot) {
    boards_.insert(boards_.end(), loot.begin(), loot.end());
    stolen_ += static_cast<long>(loot.size());
    is_stealing_ = false;
  }

  void add(const weft::RequestToken& token, Tally part) {
    total_.solutions += part.solutions;
    total_.weight += part.weight;
    if (total_.weight == factorial(kQueens)) {
      // A handler may only reply. Deferred work may send.
      token.defer([this] {
        for (int rank = 0; rank < world_.size(); ++rank) {
          stop_.send(weft::Rank{rank});
        }
      });
    }
  }

  weft::Runtime& runtime_;
  const weft::Team& world_;
  std::minstd_rand random_;
  std::vector<Board> boards_;
  Tally total_;
  long expanded_ = 0;
  long stolen_ = 0;
  bool is_stealing_ = false;
  bool is_stopped_ = false;

  weft::ReplyHandler<weft::Medium> loot_;
  weft::RequestHandler<> steal_;
  weft::RequestHandler<Tally> report_;
  weft::RequestHandler<> stop_;
};

std::int64_t count_alone() {
  std::vector<Board> boards(1);
  Tally tally;
  while (!boards.empty()) {
    expand(boards, tally);
  }
  return tally.solutions;
}

}  // namespace

int main(int argc, char** argv) try {
  help_if_asked(argc, argv, kHelp);
  weft::Runtime runtime;
  const std::int64_t solutions = Worker(runtime).run();
  if (runtime.world().rank() != weft::Rank{0}) {
    return 0;
  }
  const bool is_right = solutions == count_alone();
  std::printf("%d queens have %ld solutions: %s\n", kQueens, static_cast<long>(solutions),
              is_right ? "correct" : "WRONG");
  return is_right ? 0 : 1;
} catch (const weft::Error& failure) {
  return report("work_stealing", failure);
}
