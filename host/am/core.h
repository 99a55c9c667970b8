#pragma once

#include "host/am/credits.h"
#include "host/am/errands.h"
#include "host/am/handler_table.h"

namespace weft::am {

// One run of a handler.
struct Delivery {
  std::uint64_t serial = 0;
  const HandlerTable::Entry* entry = nullptr;  // null while none runs
  Header header;
  Peer source{};
  bool replied = false;
};

// What the parts of a Service share.
struct Core {
  Core(Lane& its_lane, unsigned credit_limit, std::function<void()> after_errand)
      : lane(its_lane),
        credits(its_lane, credit_limit),
        errands(its_lane, failures, std::move(after_errand)) {}

  bool in_handler() const { return delivery.entry != nullptr; }
  std::string own_name() const { return lane.peers().name(PeerTable::self()); }
  Status closure() const { return error(Code::kPeerFinalized, own_name(), " has finalized"); }

  Lane& lane;
  Delivery delivery;
  HandlerTable handlers;
  Credits credits;
  Failures failures;
  Errands errands;
  bool closed = false;  // no handler runs any more
};

}  // namespace weft::am
