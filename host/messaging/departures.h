#pragma once

#include <string>

#include "host/engine/lane.h"
#include "host/messaging/channel.h"

namespace weft {

// Why no more messages can come from `source`, a rank of `group` or kAnySource; success while some can.
// A wildcard does not mind the deaths of the `excused`.
Status source_obstacle(Lane& lane, const Group& group, int source, std::span<const Peer> excused = {});
// The first of those that a wildcard minds.
Status find_death(const Lane& lane, const Group& group, std::span<const Peer> excused);

// Such as "from rank 3 with tag 7".
std::string describe_source(const PeerTable& peers, const Group& group, const Envelope& wanted);

}  // namespace weft
