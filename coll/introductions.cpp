#include "coll/introductions.h"

#include <algorithm>

#include "host/base/record.h"
#include "host/watch/watch.h"

namespace weft::coll {
namespace {

constexpr int kCardsTag = 1;

Buffer buffer_of(std::string& text) {
  return Buffer::host(text.data(), text.size());
}

Result<std::string> swap_with_leader(Messenger& messenger, const Channel& leaders, std::string& ours,
                                     const Status& so_far) {
  const int other = 1 - leaders.rank;
  SendRequest send;
  if (so_far.ok()) {
    messenger.send(leaders, other, kCardsTag, buffer_of(ours), send);
  } else {
    messenger.send_failure(leaders, other, kCardsTag, so_far);
    send.Request::complete(so_far);
  }
  Result<Arrival> arrival = messenger.wait_for_message(leaders, other, kCardsTag);
  std::string theirs(arrival.ok() ? arrival->size_bytes : 0, '\0');
  ReceiveRequest receive;
  messenger.receive(leaders, other, kCardsTag, buffer_of(theirs), receive);
  const Status received = messenger.lane().wait(receive);
  WEFT_TRY(messenger.lane().wait(send));
  WEFT_TRY(received);
  return theirs;
}

// Gives every member the cards of all, and those of the other side if there are leaders. Each step runs even
// after a failure, and so passes it on.
Result<std::vector<Card>> swap_cards(Team& local, int leader, const Channel* leaders, Status so_far) {
  using enum Collective::Kind;
  Messenger& messenger = local.resources().messenger;
  const std::string own = messenger.lane().card().encode();
  std::uint64_t size_bytes = own.size();
  const Buffer size = Buffer::host(&size_bytes, sizeof(size_bytes));
  so_far =
      local.run_by_messages({kAllreduce, size, size, 0, {{ElementType::kUint64, Operator::kMax}}}, so_far);

  // Each card is followed by as much padding as makes all equally long.
  const std::string padding(so_far.ok() ? size_bytes - own.size() : 0, '\0');
  std::string mine = so_far.ok() ? RecordWriter().put_text(own).put_text(padding).bytes() : "";
  std::string all(local.rank() == leader ? mine.size() * static_cast<std::size_t>(local.size()) : 0, '\0');
  so_far = local.run_by_messages({kGather, buffer_of(mine), buffer_of(all), leader}, so_far);
  if (local.rank() == leader && leaders != nullptr) {
    Result<std::string> theirs = swap_with_leader(messenger, *leaders, all, so_far);
    so_far = theirs.status();
    all += theirs.ok() ? *theirs : "";
  }

  size_bytes = all.size();
  so_far = local.run_by_messages({.kind = kBroadcast, .output = size, .root = leader}, so_far);
  WEFT_TRY(so_far);
  all.resize(size_bytes);
  WEFT_TRY(local.run_by_messages({.kind = kBroadcast, .output = buffer_of(all), .root = leader}, {}));

  std::vector<Card> cards;
  for (RecordReader record(all); record.has_more(); record.take_text()) {
    Result<Card> card = Card::decode(record.take_text());
    WEFT_TRY(card.status());
    cards.push_back(std::move(*card));
  }
  return cards;
}

// The same in all members.
bool lack_a_way(const std::vector<Card>& cards) {
  const auto is_elsewhere = [&](const Card& card) { return card.locale != cards.front().locale; };
  return std::ranges::any_of(cards, is_elsewhere) &&
         std::ranges::any_of(cards, [](const Card& card) { return card.far_address.empty(); });
}

}  // namespace

Status introduce_members(Team& team) {
  Result<std::vector<Card>> cards = swap_cards(team, 0, nullptr, {});
  WEFT_TRY(cards.status());
  for (const Card& card : *cards) {
    team.resources().messenger.lane().introduce(card);
  }
  return {};
}

Status introduce_sides(Team& local, int leader, const Channel& leaders) {
  Lane& lane = local.resources().messenger.lane();
  watch::Watch* const watch = local.resources().watch;
  Result<std::vector<Card>> cards = swap_cards(local, leader, &leaders, {});
  WEFT_TRY(cards.status());
  if (watch != nullptr && lack_a_way(*cards)) {
    cards = swap_cards(local, leader, &leaders,
                       watch->reach_other_nodes().within(lane.peers().name(PeerTable::self())));
    WEFT_TRY(cards.status());
  }
  for (const Card& card : *cards) {
    if (!same_job(card.process, lane.card().process)) {
      WEFT_TRY(check_settings_agree(card, lane.card()).within(lane.peers().name(lane.introduce(card))));
    }
  }
  return {};
}

}  // namespace weft::coll
