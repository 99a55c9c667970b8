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
using Word = std::uint32_t;

constexpr std::size_t kRounds = 9;
constexpr double kTie = 0.05;
constexpr double kBatchSeconds = 0.5e-3;
constexpr std::size_t kSizeStep = 4;

bool counts_all_blocks(Collective::Kind kind) {
  return kind == kReduceScatter || kind == kAlltoall;
}

std::size_t blocks_in_input(Collective::Kind kind, std::size_t ranks) {
  return counts_all_blocks(kind) || kind == kScatter ? ranks : 1;
}

std::size_t blocks_in_output(Collective::Kind kind, std::size_t ranks) {
  return kind == kGather || kind == kAllgather || kind == kAlltoall ? ranks : 1;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// One collective at one size, on sums of integers, so that all methods give the same result.
class Contest {
 public:
  struct Entry {
    Method method;
    int batch = 1;
    std::vector<double> seconds;  // by round
  };

  Contest(coll::Team& team, Collective::Kind kind, std::size_t block_bytes)
      : team_(team),
        kind_(kind),
        input_(block_bytes / sizeof(Word) * blocks_in_input(kind, static_cast<std::size_t>(team.size()))),
        output_(block_bytes / sizeof(Word) * blocks_in_output(kind, static_cast<std::size_t>(team.size()))) {
    std::iota(input_.begin(), input_.end(), static_cast<Word>(team.rank()) * 1000003);
  }

  std::size_t size_bytes() const { return call_with_root(team_.rank()).size_bytes(); }

  // The built-in choice comes first, and not again under its own name.
  Result<std::vector<Entry>> run() {
    WEFT_TRY(check({}));
    const std::string_view built_in = team_.last_path();
    std::vector<Entry> entries(1);
    for (const Method method : team_.methods_for(call_with_root(0))) {
      WEFT_TRY(check(method));
      if (team_.last_path() != built_in) {
        entries.push_back({method});
      }
    }
    for (Entry& entry : entries) {
      WEFT_TRY(find_batch(entry));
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
  static Buffer buffer_of(const std::vector<Word>& words) {
    return Buffer::host(words.data(), words.size() * sizeof(Word));
  }

  Collective call_with_root(int root) const {
    const bool is_root = team_.rank() == root;
    const bool has_input = kind_ != kBroadcast && (kind_ != kScatter || is_root);
    const bool has_output =
        kind_ == kExscan ? team_.rank() != 0 : (kind_ != kReduce && kind_ != kGather) || is_root;
    return {.kind = kind_,
            .input = has_input ? buffer_of(input_) : Buffer(),
            .output = has_output ? buffer_of(kind_ == kBroadcast && is_root ? input_ : output_) : Buffer(),
            .root = coll::has_root(kind_) ? root : 0,
            .combination = {{ElementType::kUint32}}};
  }

  Status check(Method method) {
    std::ranges::fill(output_, 0);
    WEFT_TRY(team_.run_by(call_with_root(0), method));
    if (method == Method()) {
      expected_ = output_;
    }
    return output_ == expected_ ? Status()
                                : error(Code::kSystem, name_of(kind_), " by ", method.name(),
                                        " gave another result than the built-in choice");
  }

  Status find_batch(Entry& entry) {
    for (entry.batch = 2;; entry.batch *= 2) {
      Result<double> seconds = time_batch(entry);
      if (!seconds.ok() || *seconds >= kBatchSeconds || entry.batch >= 1 << 16) {
        return seconds.status();
      }
    }
  }

  // Of the slowest rank. The root moves on, or it could run ahead of the others.
  Result<double> time_batch(const Entry& entry) {
    WEFT_TRY(team_.run_by(call_with_root(0), entry.method));  // the caches hold the last method's memory
    WEFT_TRY(team_.run({}));
    const auto start = std::chrono::steady_clock::now();
    for (int index = 0; index < entry.batch; ++index) {
      WEFT_TRY(team_.run_by(call_with_root(index % team_.size()), entry.method));
    }
    double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    const Buffer buffer = Buffer::host(&seconds, sizeof(seconds));
    WEFT_TRY(team_.run({kAllreduce, buffer, buffer, 0, {{ElementType::kDouble, Operator::kMax}}}));
    return seconds;
  }

  coll::Team& team_;
  Collective::Kind kind_;
  std::vector<Word> input_;
  std::vector<Word> output_;
  std::vector<Word> expected_;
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

Status measure_kind(coll::Team& team, Collective::Kind kind, std::size_t largest_bytes,
                    coll::Tuning& tuning) {
  const coll::Tuning::TeamSize team_size{team.size(), team.placement().node_count()};
  const auto ranks = static_cast<std::size_t>(team.size());
  const std::size_t blocks = std::max(blocks_in_input(kind, ranks), blocks_in_output(kind, ranks));
  std::size_t end_bytes = 0;
  std::size_t block_bytes = kind == kBarrier ? 0 : 8;
  for (bool is_first = true; is_first || (block_bytes != 0 && block_bytes * blocks <= largest_bytes);
       block_bytes *= kSizeStep) {
    Contest contest(team, kind, block_bytes);
    Result<std::vector<Contest::Entry>> entries = contest.run();
    WEFT_TRY(entries.status());
    const Contest::Entry& winner = winner_among(*entries);
    // A rule starts halfway, on a logarithmic scale, from the size before.
    const std::size_t from_bytes = std::exchange(is_first, false) ? 0 : contest.size_bytes() / 2;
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

Status measure_collectives(coll::Team& team, std::size_t largest_bytes, coll::Tuning& tuning) {
  if (team.rank() == 0) {
    std::printf("%-15s %10s  %-14s %12s %12s\n", "collective", "bytes", "fastest", "its us", "default's us");
  }
  for (auto kind = kBarrier; !coll::has_blocks(kind);
       kind = static_cast<Collective::Kind>(static_cast<int>(kind) + 1)) {
    WEFT_TRY(measure_kind(team, kind, largest_bytes, tuning));
  }
  return {};
}

}  // namespace weft::tools
