#include "host/messaging/departures.h"

#include <algorithm>

namespace weft {
namespace {

// Watches only the first member that is still there, so that a wildcard does not connect to a whole job.
Status wildcard_obstacle(Lane& lane, const Group& group, std::span<const Peer> excused) {
  WEFT_TRY(find_death(lane, group, excused));
  Status departure;
  for (const Peer member : group.members()) {
    if (member == PeerTable::self()) {
      continue;
    }
    lane.watch(member);
    departure = lane.peers().departure(member);
    if (departure.ok()) {
      return {};
    }
  }
  return group.size() > 2 ? departure.within("no other rank is left") : departure;
}

}  // namespace

Status find_death(const Lane& lane, const Group& group, std::span<const Peer> excused) {
  for (const Peer member : lane.saw_departure() ? group.members() : std::span<const Peer>()) {
    if (Status death = lane.peers().death(member); !death.ok() && std::ranges::count(excused, member) == 0) {
      return death;
    }
  }
  return {};
}

Status source_obstacle(Lane& lane, const Group& group, int source, std::span<const Peer> excused) {
  if (source == kAnySource) {
    return wildcard_obstacle(lane, group, excused);
  }
  lane.watch(group[source]);
  return lane.peers().departure(group[source]);
}

std::string describe_source(const PeerTable& peers, const Group& group, const Envelope& wanted) {
  return concat("from ", wanted.source == kAnySource ? "any rank" : peers.name(group[wanted.source]),
                " with ", wanted.tag == kAnyTag ? "any tag" : concat("tag ", wanted.tag));
}

}  // namespace weft
