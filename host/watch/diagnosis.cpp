#include "host/watch/diagnosis.h"

#include <algorithm>
#include <cctype>

namespace weft::watch {
namespace {

using namespace std::chrono_literals;
using State = Report::State;

constexpr std::size_t kMostGroups = 20;
constexpr std::size_t kMostCycleSteps = 12;
// The reports are not of one instant, so shorter waits may seem to form a cycle.
constexpr std::chrono::milliseconds kLongWait = 1s;

// ---- Groups

// "receive from rank 3" and "receive from rank 4" are alike.
std::string without_partners(std::string_view what) {
  constexpr std::string_view kRank = "rank ";
  std::string text;
  for (const char character : what) {
    if (std::isdigit(static_cast<unsigned char>(character)) == 0 || !text.ends_with(kRank)) {
      text += character;
    }
  }
  return text;
}

std::string describe_waits(const Findings& findings, const std::vector<int>& ranks) {
  const Report& first = findings.reports.at(ranks.front());
  std::chrono::milliseconds longest{0};
  bool are_the_same = true;
  for (const int rank : ranks) {
    longest = std::max(longest, findings.reports.at(rank).duration);
    are_the_same = are_the_same && findings.reports.at(rank).what == first.what;
  }
  return concat("waiting for ", ranks.size() == 1 ? "" : "up to ", longest / 1s, '.', longest % 1s / 100ms,
                " s: ", first.what,
                are_the_same ? "" : concat(" in rank ", first.rank, ", and alike in the others"));
}

std::string describe_rank(const Findings& findings, int rank) {
  const auto found = findings.reports.find(rank);
  if (found == findings.reports.end()) {
    return findings.lost.contains(rank) ? "dead" : "not answering: stopped, or cut off";
  }
  if (found->second.state == State::kWaiting) {
    return "waiting: " + without_partners(found->second.what);
  }
  return found->second.state == State::kRunning ? "making calls, or polling"
                                                : "outside Weft's calls, or busy in one";
}

bool is_waiting(const Findings& findings, int rank) {
  const auto found = findings.reports.find(rank);
  return found != findings.reports.end() && found->second.state == State::kWaiting;
}

std::string list_groups(const Findings& findings) {
  std::map<std::string, std::vector<int>> by_doing;
  for (int rank = 0; rank < findings.size; ++rank) {
    by_doing[describe_rank(findings, rank)].push_back(rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(by_doing.size());
  for (auto& [doing, ranks] : by_doing) {
    groups.push_back(std::move(ranks));
  }
  std::ranges::sort(groups);

  std::string text;
  for (const std::vector<int>& ranks : std::span(groups).first(std::min(groups.size(), kMostGroups))) {
    const bool waits = is_waiting(findings, ranks.front());
    text += concat("  ", list_ranks(ranks), ": ",
                   waits ? describe_waits(findings, ranks) : describe_rank(findings, ranks.front()), '\n');
  }
  return groups.size() <= kMostGroups ? text
                                      : concat(text, "  and ", groups.size() - kMostGroups, " more groups\n");
}

// ---- The cause

// The ranks that a long wait needs.
std::vector<int> needed_by(const Findings& findings, int rank) {
  if (!is_waiting(findings, rank) || findings.reports.at(rank).duration < kLongWait) {
    return {};
  }
  std::vector<int> needed = findings.reports.at(rank).awaited;
  std::erase_if(needed, [&](int other) { return other < 0 || other >= findings.size; });
  return needed;
}

// Those that a wait needs, and that do not wait. For a wait that names nobody, any might be one.
std::vector<int> find_stragglers(const Findings& findings, bool takes_any) {
  std::set<int> needed;
  for (const auto& [rank, report] : findings.reports) {
    const std::vector<int> ranks = needed_by(findings, rank);
    needed.insert(ranks.begin(), ranks.end());
  }
  std::vector<int> stragglers;
  for (int rank = 0; rank < findings.size; ++rank) {
    if (!is_waiting(findings, rank) && !findings.lost.contains(rank) &&
        (takes_any || needed.contains(rank))) {
      stragglers.push_back(rank);
    }
  }
  return stragglers;
}

std::string name_stragglers(const Findings& findings, const std::vector<int>& ranks) {
  if (ranks.size() > 1) {
    return concat("the stragglers are ", list_ranks(ranks));
  }
  const auto found = findings.reports.find(ranks.front());
  const std::string place = found == findings.reports.end() ? ""
                                                            : concat(" (process ", found->second.pid, " on ",
                                                                     quote(found->second.host), ')');
  return concat("the straggler is ", list_ranks(ranks), place);
}

// A depth-first search, with a stack of its own since a cycle may be as long as the job.
std::vector<int> find_cycle(const Findings& findings) {
  std::map<int, std::vector<int>> untried;  // of each rank that was reached
  std::set<int> on_path;
  std::vector<int> path;
  const auto enter = [&](int rank) {
    if (untried.try_emplace(rank, needed_by(findings, rank)).second) {
      on_path.insert(rank);
      path.push_back(rank);
    }
  };
  for (const auto& [start, report] : findings.reports) {
    for (enter(start); !path.empty();) {
      std::vector<int>& next = untried[path.back()];
      if (next.empty()) {
        on_path.erase(path.back());
        path.pop_back();
      } else if (const int rank = next.back(); on_path.contains(rank)) {
        return {std::ranges::find(path, rank), path.end()};
      } else {
        next.pop_back();
        enter(rank);
      }
    }
  }
  return {};
}

std::string name_cycle(const std::vector<int>& cycle) {
  std::string text = "a cycle: rank ";
  for (const int rank : std::span(cycle).first(std::min(cycle.size(), kMostCycleSteps))) {
    text += concat(rank, " -> ");
  }
  return concat(text,
                cycle.size() > kMostCycleSteps ? concat(cycle.size() - kMostCycleSteps, " more -> ") : "",
                cycle.front());
}

std::string name_cause(const Findings& findings) {
  const std::vector<int> cycle = find_cycle(findings);
  // A straggler may yet end a wait of the cycle that would take any of several ranks.
  if (const std::vector<int> stragglers = find_stragglers(findings, false); !stragglers.empty()) {
    return name_stragglers(findings, stragglers) +
           (cycle.empty() ? "" : ", and there is " + name_cycle(cycle));
  }
  if (!cycle.empty()) {
    return "deadlock, in " + name_cycle(cycle);
  }
  const auto waits_long = [](const auto& entry) {
    return entry.second.state == State::kWaiting && entry.second.duration >= kLongWait;
  };
  if (std::ranges::none_of(findings.reports, waits_long)) {
    return "no rank has waited for as long as a second";
  }
  const std::vector<int> others = find_stragglers(findings, true);
  return others.empty() ? "all ranks wait, some of them for any rank, for a GPU or for another job"
                        : name_stragglers(findings, others);
}

}  // namespace

std::string diagnose(const Findings& findings) {
  return concat(list_groups(findings), "  ", name_cause(findings));
}

}  // namespace weft::watch
