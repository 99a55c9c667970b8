#pragma once

// How two processes that know nothing of each other's jobs come to be introduced. A port's name holds the
// address of its owner's sentinel:
//
//   the knocker: its card ------> the owner's sentinel keeps the knock until an accept takes it
//                         <------ the owner's card

#include "host/base/function_ref.h"
#include "host/messaging/channel.h"
#include "host/watch/watch.h"

namespace weft::watch {

// The other process, and a context that only the two have.
struct Acquaintance {
  Peer peer{};
  ContextId place{};
};

// A name has at most 160 bytes. Unless the port is `for_other_machines`, only this one may reach it.
Result<std::string> open_port(Watch& watch, bool for_other_machines);
// Fails with the obstacle, if that comes before a knock.
Result<Acquaintance> accept_at(Watch& watch, const std::string& port, FunctionRef<Status()> obstacle);
Result<Acquaintance> knock_at(Watch& watch, std::string_view port, std::chrono::seconds limit);
// For two processes that have a channel of their own, through which they `swap` a text for the other's.
Result<Acquaintance> meet_through(Watch& watch, FunctionRef<Result<std::string>(const std::string&)> swap);

// Asks a sentinel, and makes progress meanwhile.
Result<std::string> ask(Watch& watch, const Address& address, Kind kind, const Request& request);

}  // namespace weft::watch
