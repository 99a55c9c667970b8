#include "mpi_shim/rules/comm_constructors.h"

#include <sys/stat.h>

#include "coll/meeting.h"
#include "host/base/hash.h"
#include "mpi_shim/rules/communicators.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/requests.h"

namespace weft::mpi {
namespace {

// The one kind of hardware resource that Weft knows.
constexpr std::string_view kNodeResource = "weft://node";

CommHandle split(const Communicator& parent, std::optional<std::int64_t> colour, Integer key) {
  if (parent.is_inter()) {
    return add_communicator(parent.bridge->split(colour, static_cast<int>(key)), parent);
  }
  return add_communicator(parent.team->split(colour, static_cast<int>(key)), parent);
}

// Ranks of two nodes are never taken to share a folder, although they may.
std::optional<std::int64_t> colour_of_folder(std::int64_t node, const std::optional<std::string>& path) {
  struct stat folder {};
  if (!path || stat(path->c_str(), &folder) != 0) {
    return std::nullopt;
  }
  return hash_combine(hash_combine(static_cast<std::uint64_t>(node), folder.st_dev), folder.st_ino) >> 1;
}

// The standard lets a library that knows of no such hardware resource give MPI_COMM_NULL.
std::optional<std::int64_t> colour_of(Integer split_type, InfoHandle info) {
  const auto node = static_cast<std::int64_t>(process().lane().peers()[PeerTable::self()].node);
  switch (split_type) {
    case symbol::kCommTypeShared:
      return node;
    case symbol::kCommTypeHwGuided:
    case symbol::kCommTypeResourceGuided: {
      const std::optional<std::string> resource = hint(info, "mpi_hw_resource_type");
      const bool is_node = resource == "mpi_shared_memory" || resource == kNodeResource;
      return is_node ? std::optional(node) : std::nullopt;
    }
    case symbol::kMpixCommTypeNeighborhood:
      return colour_of_folder(node, hint(info, "nbhd_common_dirname"));
    case symbol::kCommTypeHwUnguided:
    case symbol::kUndefined:
      return std::nullopt;
    default:
      reject_value(ErrorClass::kArg, "split_type", split_type, "which is not a type of split");
  }
}

CommHandle with_hints(CommHandle made, InfoHandle info) {
  if (!made.is_null()) {
    comm_set_info(made, info);
  }
  return made;
}

std::shared_ptr<const Group> part_of(const Communicator& parent, GroupHandle group) {
  std::shared_ptr<const Group> members = group_of(group, "group");
  if (const Group strangers = difference(*members, *parent.team->group()); strangers.size() != 0) {
    reject(ErrorClass::kGroup, "group holds ", process().lane().peers().name(strangers[0]),
           ", which is not in comm");
  }
  return members;
}

// Null unless this process is a member.
Result<std::unique_ptr<coll::Team>> form_team(std::shared_ptr<const Group> members, coll::Venue venue) {
  if (!members->rank_of(PeerTable::self())) {
    return std::unique_ptr<coll::Team>();
  }
  return coll::form_team(process().instance->world().resources(), std::move(members), venue);
}

coll::Venue venue_in(const Communicator& parent, Integer tag) {
  if (tag < 0) {
    reject_value(ErrorClass::kTag, "tag", tag, "but must be 0 or more");
  }
  check_not_revoked(parent.channel());
  return {derive(derive(parent.channel().context, hash_text("tag")), static_cast<std::uint64_t>(tag)),
          parent.whole().channel().failure};
}

ContextId place_of(TextIn stringtag) {
  if (stringtag.text.size() > stringtag.limit) {
    reject(ErrorClass::kArg, "stringtag has ", stringtag.text.size(), " characters, but the limit is ",
           stringtag.limit);
  }
  return ContextId{hash_text(stringtag.text)};
}

int checked_leader(const Group& group, Integer leader, const char* name) {
  if (leader < 0 || leader >= group.size()) {
    reject_value(ErrorClass::kRank, name, leader, "but its group has ", group.size(), " ranks");
  }
  return static_cast<int>(leader);
}

coll::RemoteLeader checked_remote(const Group& group, Integer remote_leader, coll::Venue venue) {
  const Peer peer = group[checked_leader(group, remote_leader, "remote_leader")];
  if (peer == PeerTable::self()) {
    reject_value(ErrorClass::kRank, "remote_leader", remote_leader, "which is the local leader");
  }
  return {peer, venue};
}

// Only the leader checks the arguments that name the other side. Its group must hear if they are bad.
template <class FindRemote>
CommHandle connect(coll::Team& local, int leader, const Heritage& heritage, FindRemote find_remote) {
  coll::RemoteLeader remote;
  try {
    if (local.rank() == leader) {
      remote = find_remote();
    }
  } catch (const Error& refusal) {
    const Status told = error(Code::kInvalidArgument, "at the local leader, ", refusal.message);
    std::ignore = coll::form_bridge(local, leader, told);
    throw;
  }
  return add_communicator(coll::form_bridge(local, leader, remote), heritage);
}

// For the calls that have no communicator.
template <class Make>
CommHandle make_under(ErrhandlerHandle errhandler, GroupHandle group, InfoHandle info, Make make) {
  const Heritage heritage{ErrorHandler::checked(errhandler, Kind::kComm), session_of(group)};
  check_hints(info);
  return with_hints(make(heritage), info);
}

}  // namespace

// No rank waits for another: each works out the new context by itself.
void comm_dup(CommHandle comm, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  check_not_revoked(parent.channel());
  newcomm = parent.is_inter() ? add_communicator(parent.bridge->duplicate(), parent)
                              : add_communicator(parent.team->duplicate(), parent);
  communicator(newcomm).topology = parent.topology;
  communicator(newcomm).stream = parent.stream;
  try {
    parent.attributes.copy(comm, communicator(newcomm).attributes, newcomm);
  } catch (...) {
    comm_free(newcomm);
    throw;
  }
}

void comm_dup_with_info(CommHandle comm, InfoHandle info, CommHandle& newcomm) {
  communicator(comm);
  check_hints(info);
  comm_dup(comm, newcomm);
  comm_set_info(newcomm, info);
}

void comm_idup(CommHandle comm, CommHandle& newcomm, RequestHandle& request) {
  comm_idup_with_info(comm, predefined::kInfoNull, newcomm, request);
}

void comm_idup_with_info(CommHandle comm, InfoHandle info, CommHandle& newcomm, RequestHandle& request) {
  comm_dup_with_info(comm, info, newcomm);
  request = hand_out(comm, nullptr);
}

void comm_create(CommHandle comm, GroupHandle group, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  const std::shared_ptr<const Group> members = part_of(parent, group);
  check_not_revoked(parent.channel());
  if (parent.is_inter()) {
    const std::optional<int> rank = members->rank_of(PeerTable::self());
    newcomm = split(parent, rank ? std::optional(0) : std::nullopt, rank.value_or(0));
  } else {
    newcomm = add_communicator(parent.team->subteam(members), parent);
  }
}

void comm_create_group(CommHandle comm, GroupHandle group, Integer tag, CommHandle& newcomm) {
  const Communicator& parent = intra_communicator(comm);
  const Heritage heritage = parent;
  const coll::Venue venue = venue_in(parent, tag);
  newcomm = add_communicator(form_team(part_of(parent, group), venue), heritage);
}

void comm_create_from_group(GroupHandle group, TextIn stringtag, InfoHandle info, ErrhandlerHandle errhandler,
                            CommHandle& newcomm) {
  newcomm = make_under(errhandler, group, info, [&](const Heritage& heritage) {
    return add_communicator(form_team(group_of(group, "group"), {place_of(stringtag)}), heritage);
  });
}

void comm_split(CommHandle comm, Integer color, Integer key, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  if (color < 0 && color != symbol::kUndefined) {
    reject_value(ErrorClass::kArg, "color", color, "which is negative and not MPI_UNDEFINED");
  }
  newcomm = split(parent, color < 0 ? std::nullopt : std::optional(color), key);
}

void comm_split_type(CommHandle comm, Integer split_type, Integer key, InfoHandle info, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  check_hints(info);
  newcomm = with_hints(split(parent, colour_of(split_type, info), key), info);
}

void get_hw_resource_info(InfoHandle& hw_info) {
  process();
  hw_info = make_info({{std::string(kNodeResource), "true"}});
}

void intercomm_create(CommHandle local_comm, Integer local_leader, CommHandle peer_comm,
                      Integer remote_leader, Integer tag, CommHandle& newintercomm) {
  const Communicator& local = intra_communicator(local_comm, "local_comm");
  const int leader = checked_leader(*local.team->group(), local_leader, "local_leader");
  newintercomm = connect(*local.team, leader, local, [&] {
    const Communicator& peer = communicator(peer_comm, "peer_comm");
    return checked_remote(*peer.channel().group, remote_leader, venue_in(peer, tag));
  });
}

void intercomm_create_from_groups(GroupHandle local_group, Integer local_leader, GroupHandle remote_group,
                                  Integer remote_leader, TextIn stringtag, InfoHandle info,
                                  ErrhandlerHandle errhandler, CommHandle& newintercomm) {
  newintercomm = make_under(errhandler, local_group, info, [&](const Heritage& heritage) {
    if (local_group == predefined::kGroupEmpty || remote_group == predefined::kGroupEmpty) {
      return predefined::kCommNull;
    }
    const std::shared_ptr<const Group> members = group_of(local_group, "local_group");
    const int leader = checked_leader(*members, local_leader, "local_leader");
    const ContextId place = place_of(stringtag);
    Result<std::unique_ptr<coll::Team>> local = form_team(members, {derive(place, hash_text("one side"))});
    check(local.status());
    if (*local == nullptr) {
      reject(ErrorClass::kGroup, "local_group does not hold this process");
    }
    return connect(**local, leader, heritage, [&] {
      return checked_remote(*group_of(remote_group, "remote_group"), remote_leader, {place});
    });
  });
}

void intercomm_merge(CommHandle intercomm, Integer high, CommHandle& newintracomm) {
  const Communicator& parent = inter_communicator(intercomm, "intercomm");
  newintracomm = add_communicator(parent.bridge->merge(high != 0), parent);
}

void comm_free(CommHandle& comm) {
  Communicator& freed = communicator(comm);
  if (!is_dynamic(comm.id)) {
    reject_handle(comm, "comm");
  }
  freed.attributes.clear(comm);
  communicator(comm);  // a callback may have freed it
  if (comm == process().parent) {
    process().parent = predefined::kCommNull;
  }
  process().communicators.revoke(comm);
  process().message_leads.clear();
  process().release(comm);
  comm = predefined::kCommNull;
}

}  // namespace weft::mpi
