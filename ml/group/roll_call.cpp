#include "ml/group/roll_call.h"

#include <algorithm>

#include "ml/group/rank_names.h"

namespace weft::ml {

void RollCall::ask(std::span<const Peer> members) {
  // All ranks tend to ask at once, and each question may open a connection.
  constexpr std::size_t kMostRanks = 512;

  answers_.clear();
  if (members.size() > kMostRanks) {
    return;
  }
  for (const Peer member : members) {
    if (member != PeerTable::self()) {
      answers_[member] = std::nullopt;
      lane_.post(member, {.handler = kRollCallHandler});
    }
  }
}

void RollCall::on_message(Peer source, const Message& message) {
  if (message.payload.empty()) {
    lane_.post(source, {.handler = kRollCallHandler, .payload = bytes_of(calls_)});
  } else {
    answers_[source] = read_as<Counts>(message.payload);
  }
}

bool RollCall::have_all_answered() const {
  return std::ranges::all_of(answers_, [](const auto& answer) { return answer.second.has_value(); });
}

std::string RollCall::findings(Series series) const {
  const auto index = static_cast<std::size_t>(series);
  std::vector<int> behind;
  std::vector<int> silent;
  for (const auto& [peer, counts] : answers_) {
    if (!counts || (*counts)[index] < calls_[index]) {
      (counts ? behind : silent).push_back(lane_.peers()[peer].alias.value_or(0));
    }
  }
  std::string text;
  if (!behind.empty()) {
    text += concat(": ", name_ranks(behind), behind.size() == 1 ? " has" : " have",
                   series == Series::kOnHost ? " not made this call" : " queued fewer collectives");
  }
  if (!silent.empty()) {
    text += concat(behind.empty() ? ": " : ", and ", name_ranks(silent), silent.size() == 1 ? " does" : " do",
                   " not answer");
  }
  return text;
}

}  // namespace weft::ml
