#pragma once

#include <string>

#include "host/engine/lane.h"
#include "host/messaging/channel.h"

namespace weft {

// Why no more messages can come from `source`, a rank of `group` or kAnySource; success while some can.
Status source_obstacle(Lane& lane, const Group& group, int source);

// Such as "from rank 3 with tag 7".
std::string describe_source(const PeerTable& peers, const Group& group, const Envelope& wanted);

}  // namespace weft
