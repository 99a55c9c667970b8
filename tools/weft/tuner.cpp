#include "tools/weft/tuner.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>

#include "coll/schedule/shape.h"

namespace weft::tools {
namespace {

using coll::Collective;
using coll::Method;
using enum Collective::Kind;
using Word = Problem::Word;

constexpr std::size_t kRounds = 9;
constexpr double kTie = 0.05;
constexpr double kBatchSeconds = 0.5e-3;
constexpr std::size_t kSizeStep = 4;

std::size_t blocks_in_input(Collective::Kind kind, std::size_t ranks) {
  return kind == kReduceScatter || kind == kAlltoall || kind == kScatter ? ranks : 1;
}

std::size_t blocks_in_output(Collective::Kind kind, std::size_t ranks) {
  return kind == kGather || kind == kAllgather || kind == kAlltoall ? ranks : 1;
}

// There is at least one.
std::vector<std::size_t> block_sizes_for(Collective::Kind kind, std::size_t ranks,
                                         std::size_t largest_bytes) {
  if (kind == kBarrier) {
    return {0};
  }
  const std::size_t blocks = std::max(blocks_in_input(kind, ranks), blocks_in_output(kind, ranks));
  std::vector<std::size_t> sizes{8};
  while (sizes.back() * kSizeStep * blocks <= largest_bytes) {
    sizes.push_back(sizes.back() * kSizeStep);
  }
  return sizes;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

Problem problem_for(const coll::Team& team, Collective::Kind kind, std::size_t block_bytes) {
  const auto ranks = static_cast<std::size_t>(team.size());
  Problem problem{kind, team.rank(),
                  std::vector<Word>(block_bytes / sizeof(Word) * blocks_in_input(kind, ranks)),
                  std::vector<Word>(block_bytes / sizeof(Word) * blocks_in_output(kind, ranks))};
  std::iota(problem.input.begin(), problem.input.end(), static_cast<Word>(team.rank()) * 1000003);
  return problem;
}

// One collective at one size.
class Contest {
 public:
  struct Entry {
    Method method;
    int batch = 1;
    std::vector<double> seconds;  // by round
  };

  Contest(coll::Team& team, Arena& arena, Problem problem)
      : team_(team), arena_(arena), problem_(std::move(problem)) {}

  std::size_t size_bytes() const { return problem_.call_on_host(team_.rank()).size_bytes(); }

  // The built-in choice comes first.
  Result<std::vector<Entry>> run() {
    Result<std::vector<Method>> methods = arena_.enter(problem_);
    WEFT_TRY(methods.status());
    std::vector<Entry> entries;
    for (const Method method : *methods) {
      WEFT_TRY(find_batch(entries.emplace_back(Entry{method})));
    }
    for (std::size_t round = 0; round < kRounds; ++round) {
      for (std::size_t turn = 0; turn < entries.size(); ++turn) {
        Entry& entry = entries[(round + turn) % entries.size()];
        Result<double> seconds = time_batch(entry);
        WEFT_TRY(seconds.status());
        entry.seconds.push_back(*seconds / entry.batch);
      }
    }
    return entries;
  }

 private:
  Status find_batch(Entry& entry) {
    for (entry.batch = 2;; entry.batch *= 2) {
      Result<double> seconds = time_batch(entry);
      if (!seconds.ok() || *seconds >= kBatchSeconds || entry.batch >= 1 << 16) {
        return seconds.status();
      }
    }
  }

  // Of the slowest rank.
  Result<double> time_batch(const Entry& entry) {
    WEFT_TRY(arena_.run(problem_, entry.method, 1));  // the caches hold the last method's memory
    WEFT_TRY(team_.run({}));
    const auto start = std::chrono::steady_clock::now();
    WEFT_TRY(arena_.run(problem_, entry.method, entry.batch));
    double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const Buffer buffer = Buffer::host(&seconds, sizeof(seconds));
    WEFT_TRY(team_.run({kAllreduce, buffer, buffer, 0, {{ElementType::kDouble, Operator::kMax}}}));
    return seconds;
  }

  coll::Team& team_;
  Arena& arena_;
  Problem problem_;
};

// By the median of the rounds' ratios to the built-in choice, which keeps a tie.
const Contest::Entry& winner_among(const std::vector<Contest::Entry>& entries) {
  const auto ratio_of = [&](const Contest::Entry& entry) {
    std::vector<double> ratios(kRounds);
    std::ranges::transform(entry.seconds, entries.front().seconds, ratios.begin(), std::divides<>());
    return median_of(ratios);
  };
  const Contest::Entry& fastest = *std::ranges::min_element(entries, {}, ratio_of);
  return ratio_of(fastest) < 1 - kTie ? fastest : entries.front();
}

Status measure_kind(coll::Team& team, Arena& arena, Collective::Kind kind, std::size_t largest_bytes,
                    coll::Tuning& tuning) {
  const coll::Tuning::TeamSize team_size{team.size(), team.placement().node_count(),
                                         !arena.gpu_name().empty()};
  const std::vector<std::size_t> block_sizes =
      block_sizes_for(kind, static_cast<std::size_t>(team.size()), largest_bytes);
  std::size_t end_bytes = 0;
  for (const std::size_t block_bytes : block_sizes) {
    Contest contest(team, arena, problem_for(team, kind, block_bytes));
    Result<std::vector<Contest::Entry>> entries = contest.run();
    WEFT_TRY(entries.status());
    const Contest::Entry& winner = winner_among(*entries);
    // A rule starts halfway, on a logarithmic scale, from the size before.
    const std::size_t from_bytes = block_bytes == block_sizes.front() ? 0 : contest.size_bytes() / 2;
    tuning.add({team_size, kind, from_bytes}, winner.method);
    end_bytes = 2 * contest.size_bytes() + 1;
    if (team.rank() == 0) {
      std::printf("%-15s %10zu  %-14s %12.2f %12.2f\n", std::string(name_of(kind)).c_str(),
                  contest.size_bytes(), std::string(winner.method.name()).c_str(),
                  1e6 * median_of(winner.seconds), 1e6 * median_of(entries->front().seconds));
      std::fflush(stdout);
    }
  }
  tuning.add({team_size, kind, end_bytes}, {});
  return {};
}

}  // namespace

Status measure_collectives(coll::Team& team, Arena& arena, std::size_t largest_bytes, coll::Tuning& tuning) {
  if (team.rank() == 0) {
    if (!arena.gpu_name().empty()) {
      std::printf("Stream-ordered calls on %s\n\n", arena.gpu_name().c_str());
    }
    std::printf("%-15s %10s  %-14s %12s %12s\n", "collective", "bytes", "fastest", "its us", "default's us");
  }
  for (auto kind = kBarrier; !coll::has_blocks(kind);
       kind = static_cast<Collective::Kind>(static_cast<int>(kind) + 1)) {
    WEFT_TRY(arena.has_choice(kind) ? measure_kind(team, arena, kind, largest_bytes, tuning) : Status());
  }
  return {};
}

}  // namespace weft::tools
