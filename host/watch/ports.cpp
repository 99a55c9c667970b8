#include "host/watch/ports.h"

#include "host/base/record.h"
#include "host/base/system.h"
#include "host/rma/waiting.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPortPrefix = "weft:";
// Beyond what the request itself asks for.
constexpr auto kTimeForAReply = 30s;

// What each of the two tells the other.
struct Introduction {
  std::string encode() const { return RecordWriter().put(number).put_text(card.encode()).bytes(); }

  static Result<Introduction> decode(std::string_view text) {
    RecordReader record(text);
    const auto number = record.take<std::uint64_t>();
    Result<Card> card = Card::decode(record.take_text());
    WEFT_TRY(card.status());
    return Introduction{number, std::move(*card)};
  }

  std::uint64_t number = 0;
  Card card;
};

Status prepare_for(Watch& watch, const Card& theirs) {
  WEFT_TRY(check_settings_agree(theirs, watch.lane().card()));
  return are_neighbours(theirs, watch.lane().card()) ? Status() : watch.reach_other_nodes();
}

Acquaintance introduce(Lane& lane, const Introduction& ours, const Introduction& theirs) {
  const bool is_known = same_job(theirs.card.process, ours.card.process);
  return {is_known ? lane.identify(theirs.card.process) : lane.introduce(theirs.card),
          ContextId{ours.number + theirs.number}};
}

std::optional<Address> owner_of(std::string_view port) {
  const std::size_t colon = port.find(':', kPortPrefix.size());
  return port.starts_with(kPortPrefix) && colon != std::string_view::npos
             ? Address::parse(port.substr(colon + 1))
             : std::nullopt;
}

Result<Acquaintance> answer(Watch& watch, const Sentinel::Knock& knock) {
  Result<Introduction> theirs = Introduction::decode(knock.card);
  const Status ready = theirs.ok() ? prepare_for(watch, theirs->card) : theirs.status();
  const Introduction ours{random_bits(), watch.lane().card()};
  watch.sentinel()->answer(knock, ready.ok() ? encode_reply(ours.encode())
                                             : encode_reply(ready.within("its owner refuses this process")));
  WEFT_TRY(ready.within("the process that connects"));
  return introduce(watch.lane(), ours, *theirs);
}

}  // namespace

Result<std::string> open_port(Watch& watch, bool for_other_machines) {
  if (for_other_machines) {
    WEFT_TRY(watch.listen_on_network());
  }
  std::string name = concat(kPortPrefix, random_bits(), ':', watch.sentinel()->address().text());
  watch.sentinel()->open_port(name);
  return name;
}

Result<Acquaintance> accept_at(Watch& watch, const std::string& port, FunctionRef<Status()> obstacle) {
  std::optional<Sentinel::Knock> knock;
  const auto has_knock = [&] {
    knock = knock ? knock : watch.sentinel()->take_knock(port);
    return knock.has_value();
  };
  const auto find_obstacle = [&] {
    return watch.sentinel()->is_open(port)
               ? obstacle()
               : error(Code::kInvalidArgument, "the port is not open in this process");
  };
  const Status waited = rma::await(watch.lane(), "a connection to a port", has_knock, find_obstacle);
  return knock ? answer(watch, *knock) : waited;
}

Result<std::string> ask(Watch& watch, const Address& address, Kind kind, const Request& request) {
  const Time deadline = time_now() + std::chrono::seconds(request.seconds) + kTimeForAReply;
  const std::shared_ptr<Sentinel::Call> call = watch.sentinel()->call(address, kind, request, deadline);
  rma::await(watch.lane(), kind == Kind::kKnock ? "an accept at a port" : "the keeper of published names",
             [&] { return call->done(); });
  return call->reply();
}

Result<Acquaintance> knock_at(Watch& watch, std::string_view port, std::chrono::seconds limit) {
  const std::optional<Address> owner = owner_of(port);
  if (!owner) {
    return error(Code::kInvalidArgument, "it is not the name of one of Weft's ports");
  }
  if (owner->locale != watch.lane().card().locale) {
    WEFT_TRY(watch.reach_other_nodes());
  }
  const Introduction ours{random_bits(), watch.lane().card()};
  // An accept needs a moment to see even a knock that it is waiting for.
  const auto seconds = static_cast<std::uint32_t>(std::max(limit, 1s).count());
  Result<std::string> reply = ask(watch, *owner, Kind::kKnock, {std::string(port), ours.encode(), seconds});
  WEFT_TRY(reply.status());
  Result<Introduction> theirs = Introduction::decode(*reply);
  WEFT_TRY(theirs.status());
  return introduce(watch.lane(), ours, *theirs);
}

// The second swap is for the addresses that the first has shown to be needed.
Result<Acquaintance> meet_through(Watch& watch, FunctionRef<Result<std::string>(const std::string&)> swap) {
  const auto swap_cards = [&](const Introduction& ours, const Status& so_far) -> Result<Introduction> {
    Result<std::string> swapped = swap(so_far.ok() ? encode_reply(ours.encode()) : encode_reply(so_far));
    WEFT_TRY(so_far);
    WEFT_TRY(swapped.status());
    Result<std::string> text = decode_reply(*swapped);
    WEFT_TRY(text.status().within("in the other process"));
    return Introduction::decode(*text);
  };
  Result<Introduction> first = swap_cards({0, watch.lane().card()}, {});
  WEFT_TRY(first.status());
  const Status ready = prepare_for(watch, first->card);
  const Introduction ours{random_bits(), watch.lane().card()};
  Result<Introduction> theirs = swap_cards(ours, ready);
  WEFT_TRY(theirs.status());
  return introduce(watch.lane(), ours, *theirs);
}

}  // namespace weft::watch
