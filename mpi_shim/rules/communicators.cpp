#include "mpi_shim/rules/communicators.h"

#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

CommHandle split(const Communicator& parent, std::optional<std::int64_t> colour, Integer key) {
  Result<std::unique_ptr<coll::Team>> team = parent.team->split(colour, static_cast<int>(key));
  check(team.status());
  return process().add_communicator(std::move(*team), parent);
}

std::optional<std::int64_t> colour_of_type(Integer split_type) {
  switch (split_type) {
    case symbol::kCommTypeShared:
      return static_cast<std::int64_t>(process().lane().peers()[PeerTable::self()].node);
    // The standard lets a library that knows of no such hardware resource give MPI_COMM_NULL.
    case symbol::kCommTypeHwGuided:
    case symbol::kCommTypeHwUnguided:
    case symbol::kCommTypeResourceGuided:
    case symbol::kUndefined:
      return std::nullopt;
    default:
      reject_value(ErrorClass::kArg, "split_type", split_type, "which is not a type of split");
  }
}

// A guided split by "mpi_shared_memory" is by definition MPI_COMM_TYPE_SHARED.
bool asks_for_shared_memory(Integer split_type, InfoHandle info) {
  const bool guided =
      split_type == symbol::kCommTypeHwGuided || split_type == symbol::kCommTypeResourceGuided;
  return guided && hint(info, "mpi_hw_resource_type") == "mpi_shared_memory";
}

}  // namespace

Communicator& intra_communicator(CommHandle comm, const char* name) {
  Communicator& found = communicator(comm, name);
  if (found.is_inter()) {
    reject(ErrorClass::kComm, name, " is an inter-communicator, which this call cannot take");
  }
  return found;
}

// The standard asks only for MPI_COMM_SELF's, and for that order.
void delete_attributes_at_finalize() {
  for (const CommHandle comm : {predefined::kCommSelf, predefined::kCommWorld}) {
    try {
      communicator(comm).attributes.clear(comm);
    } catch (Error& error) {
      attribute_to(error, comm);
      throw;
    }
  }
}

std::optional<Integer> predefined_attribute(CommHandle comm, Integer keyval, Integer last_code) {
  communicator(comm);
  switch (keyval) {
    case symbol::kTagUb:
      return std::numeric_limits<int>::max();
    case symbol::kHost:
      return symbol::kProcNull;
    case symbol::kIo:
      return symbol::kAnySource;
    case symbol::kWtimeIsGlobal:
      return 0;
    case symbol::kLastusedcode:
      return last_code;
    case symbol::kAppnum:
      return 0;
    case symbol::kUniverseSize:
      return process().instance->world().size();
    default:
      return std::nullopt;
  }
}

void get_cached_attribute(CommHandle comm, Integer keyval, void* attribute_val, Integer& flag) {
  communicator(comm).attributes.get(comm, keyval, attribute_val, flag);
}

void comm_set_attr(CommHandle comm, Integer keyval, void* attribute_val) {
  communicator(comm).attributes.set(comm, keyval, attribute_val);
}

void comm_delete_attr(CommHandle comm, Integer keyval) {
  communicator(comm).attributes.erase(comm, keyval);
}

void comm_rank(CommHandle comm, Integer& rank) {
  rank = communicator(comm).team->rank();
}

void comm_size(CommHandle comm, Integer& size) {
  size = communicator(comm).team->size();
}

void comm_group(CommHandle comm, GroupHandle& group) {
  group = make_group(communicator(comm).team->group());
}

void comm_compare(CommHandle comm1, CommHandle comm2, Integer& result) {
  const Group& first = *communicator(comm1, "comm1").team->group();
  const Group& second = *communicator(comm2, "comm2").team->group();
  const Integer of_groups = compare(first, second);
  result = of_groups == symbol::kIdent && comm1 != comm2 ? symbol::kCongruent : of_groups;
}

// No call makes an inter-communicator or spawns a job yet.
void comm_test_inter(CommHandle comm, Integer& flag) {
  communicator(comm);
  flag = 0;
}

void comm_get_parent(CommHandle& parent) {
  process();
  parent = predefined::kCommNull;
}

void comm_dup(CommHandle comm, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  newcomm = process().add_communicator(parent.team->duplicate(), parent);
  try {
    parent.attributes.copy(comm, communicator(newcomm).attributes, newcomm);
  } catch (...) {
    comm_free(newcomm);
    throw;
  }
}

void comm_dup_with_info(CommHandle comm, InfoHandle info, CommHandle& newcomm) {
  check_hints(info);
  comm_dup(comm, newcomm);
}

void comm_create(CommHandle comm, GroupHandle group, CommHandle& newcomm) {
  const Communicator& parent = communicator(comm);
  const std::shared_ptr<const Group>& members = group_of(group, "group");
  if (const Group strangers = difference(*members, *parent.team->group()); strangers.size() != 0) {
    reject(ErrorClass::kGroup, "group holds ", process().lane().peers().name(strangers[0]),
           ", which is not in comm");
  }
  newcomm = process().add_communicator(parent.team->subteam(members), parent);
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
  const Integer type = asks_for_shared_memory(split_type, info) ? symbol::kCommTypeShared : split_type;
  newcomm = split(parent, colour_of_type(type), key);
}

void comm_free(CommHandle& comm) {
  if (communicator(comm).owned_team == nullptr) {
    reject_handle(comm, "comm");
  }
  communicator(comm).attributes.clear(comm);
  process().communicators.revoke(comm);
  process().release(comm);
  comm = predefined::kCommNull;
}

void comm_set_name(CommHandle comm, TextIn comm_name) {
  std::string& name = communicator(comm).name;
  name = comm_name.text.substr(0, comm_name.limit - 1);
  name.erase(name.find_last_not_of(' ') + 1);  // trailing spaces are not significant
}

void comm_get_name(CommHandle comm, TextOut comm_name, Integer& resultlen) {
  resultlen = comm_name.assign(comm.is_null() ? "MPI_COMM_NULL" : communicator(comm).name);
}

void comm_set_info(CommHandle comm, InfoHandle info) {
  communicator(comm);
  check_hints(info);
}

void comm_get_info(CommHandle comm, InfoHandle& info_used) {
  info_used = make_info({{"weft_last_path", std::string(communicator(comm).team->last_path())}});
}

}  // namespace weft::mpi
