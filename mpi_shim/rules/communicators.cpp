#include "mpi_shim/rules/communicators.h"

#include <cstdlib>

#include "coll/schedule/shape.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/memory_kinds.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/spawn.h"

namespace weft::mpi {
namespace {

// Promises about how the program uses a communicator. Weft keeps them, and does not rely on them.
constexpr std::string_view kAssertions[] = {
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
};

// An engine that mpiexec has handed the job to sees only one program.
std::optional<Integer> program_number() {
  Bootstrap& bootstrap = process().instance->bootstrap().launcher();
  const char* told = bootstrap.size() > 1 ? std::getenv("MPIEXEC_APPNUM") : nullptr;
  return told != nullptr ? parse_integer(told) : std::optional<Integer>(bootstrap.program_number());
}

}  // namespace

void comm_rank(CommHandle comm, Integer& rank) {
  rank = communicator(comm).team->rank();
}

void comm_size(CommHandle comm, Integer& size) {
  size = communicator(comm).team->size();
}

void comm_group(CommHandle comm, GroupHandle& group) {
  group = make_group(communicator(comm).team->group(), communicator(comm).session);
}

void comm_remote_size(CommHandle comm, Integer& size) {
  size = inter_communicator(comm).bridge->remote()->size();
}

void comm_remote_group(CommHandle comm, GroupHandle& group) {
  group = make_group(inter_communicator(comm).bridge->remote(), communicator(comm).session);
}

void comm_compare(CommHandle comm1, CommHandle comm2, Integer& result) {
  const Communicator& first = communicator(comm1, "comm1");
  const Communicator& second = communicator(comm2, "comm2");
  // An intra-communicator's channel has the local group again, which no remote group can equal.
  const Integer local = compare(*first.team->group(), *second.team->group());
  const Integer remote = compare(*first.channel().group, *second.channel().group);
  if (comm1 == comm2) {
    result = symbol::kIdent;
  } else if (local == symbol::kUnequal || remote == symbol::kUnequal) {
    result = symbol::kUnequal;
  } else {
    result = local == symbol::kIdent && remote == symbol::kIdent ? symbol::kCongruent : symbol::kSimilar;
  }
}

void comm_test_inter(CommHandle comm, Integer& flag) {
  flag = communicator(comm).is_inter() ? 1 : 0;
}

void comm_set_name(CommHandle comm, TextIn comm_name) {
  communicator(comm).name = comm_name.as_name();
}

void comm_get_name(CommHandle comm, TextOut comm_name, Integer& resultlen) {
  resultlen = comm_name.assign(comm.is_null() ? "MPI_COMM_NULL" : communicator(comm).name);
}

void comm_set_info(CommHandle comm, InfoHandle info) {
  std::uint32_t& asserted = communicator(comm).assertions;
  for (std::size_t bit = 0; bit < std::size(kAssertions); ++bit) {
    const std::optional<std::string> value = hint(info, kAssertions[bit]);
    if (value == "true") {
      asserted |= 1U << bit;
    } else if (value == "false") {
      asserted &= ~(1U << bit);
    }
  }
  take_asserted_kinds(info, communicator(comm).asserted_kinds);
}

void comm_get_info(CommHandle comm, InfoHandle& info_used) {
  const Communicator& asked = communicator(comm);
  Info used;
  for (std::size_t bit = 0; bit < std::size(kAssertions); ++bit) {
    used.emplace_back(kAssertions[bit], (asked.assertions >> bit & 1U) != 0 ? "true" : "false");
  }
  add_memory_kinds(used, asked.asserted_kinds);
  used.emplace_back("weft_last_path", asked.team->last_path());
  info_used = make_info(std::move(used));
}

std::optional<Integer> predefined_attribute(CommHandle comm, Integer keyval, Integer last_code) {
  coll::Team& team = *communicator(comm).team;
  switch (keyval) {
    case symbol::kTagUb:
      return process().tag_bound;
    case symbol::kHost:
      return symbol::kProcNull;
    case symbol::kIo:
      return symbol::kAnySource;
    case symbol::kWtimeIsGlobal:
      return 0;
    case symbol::kLastusedcode:
      return last_code;
    case symbol::kAppnum:
      return program_number();
    case symbol::kUniverseSize:
      return universe_size();
    case symbol::kFt:
      return 1;
    case symbol::kImpiClientSize:
      return team.placement_of_clients().node_count();
    case symbol::kImpiClientColor:
      return team.placement_of_clients().node_at(team.rank());
    case symbol::kImpiHostSize:
      return team.placement().node_count();
    case symbol::kImpiHostColor:
      return team.placement().node_at(team.rank());
    default:
      return std::nullopt;
  }
}

void get_cached_attribute(CommHandle comm, Integer keyval, void* attribute_val, Integer& flag) {
  if (keyval == symbol::kAppnum) {
    flag = 0;
  } else {
    communicator(comm).attributes.get(comm, keyval, attribute_val, flag);
  }
}

void comm_set_attr(CommHandle comm, Integer keyval, void* attribute_val) {
  communicator(comm).attributes.set(comm, keyval, attribute_val);
}

void comm_delete_attr(CommHandle comm, Integer keyval) {
  communicator(comm).attributes.erase(comm, keyval);
}

// The standard asks only for MPI_COMM_SELF's, and that they go first.
void delete_attributes_at_finalize() {
  const LaneGuard guard(process().lane());
  for (const CommHandle comm : {predefined::kCommSelf, predefined::kCommWorld}) {
    try {
      communicator(comm).attributes.clear(comm);
    } catch (Error& error) {
      attribute_to(error, comm);
      throw;
    }
  }
}

}  // namespace weft::mpi
