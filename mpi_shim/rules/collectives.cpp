#include "mpi_shim/rules/collectives.h"

#include "mpi_shim/rules/buffers.h"
#include "mpi_shim/rules/operations.h"

namespace weft::mpi {
namespace {

using coll::Collective;
using coll::Team;

constexpr BufferNames kBroadcastBuffer{"buffer", "count", "datatype"};

Team& team_of(CommHandle comm) {
  return *communicator(comm).team;
}

int checked_root(const Team& team, Integer root) {
  if (root < 0 || root >= team.size()) [[unlikely]] {
    reject_value(ErrorClass::kRoot, "root", root, "but comm has ranks 0 to ", team.size() - 1);
  }
  return static_cast<int>(root);
}

inline void check_apart(const Buffer& input, const Buffer& output) {
  const auto from = reinterpret_cast<std::uintptr_t>(input.data);
  const auto to = reinterpret_cast<std::uintptr_t>(output.data);
  if (from < to + output.size && to < from + input.size) [[unlikely]] {
    reject(ErrorClass::kBuffer, "sendbuf (", static_cast<const void*>(input.data), ") overlaps recvbuf (",
           static_cast<const void*>(output.data), "); pass MPI_IN_PLACE as sendbuf instead");
  }
}

// Each of these checks one collective's arguments, and looks at none that the standard says are ignored.

Collective broadcast_call(const Team& team, void* buffer, Integer count, DatatypeHandle datatype,
                          Integer root) {
  return {.kind = Collective::Kind::kBroadcast,
          .output = checked_buffer(buffer, count, datatype, kBroadcastBuffer),
          .root = checked_root(team, root)};
}

[[gnu::always_inline]] inline Collective allreduce_call(const void* sendbuf, void* recvbuf, Integer count,
                                                        DatatypeHandle datatype, OpHandle op) {
  const std::size_t size_bytes = checked_size(count, datatype, kOnlyBuffer);
  Collective call{.kind = Collective::Kind::kAllreduce,
                  .output = checked_buffer(recvbuf, size_bytes, "recvbuf"),
                  .reduction = checked_reduction(op, datatype)};
  if (sendbuf == in_place()) {
    // A copy of the whole Buffer would stall on store forwarding.
    call.input = call.output.slice(0, size_bytes);
  } else {
    call.input = checked_buffer(sendbuf, size_bytes, "sendbuf");
    check_apart(call.input, call.output);
  }
  return call;
}

Collective reduce_call(const Team& team, const void* sendbuf, void* recvbuf, Integer count,
                       DatatypeHandle datatype, OpHandle op, Integer root) {
  Collective call;
  if (checked_root(team, root) == team.rank()) {
    call = allreduce_call(sendbuf, recvbuf, count, datatype, op);
  } else {
    call.input = checked_buffer(sendbuf, checked_size(count, datatype, kOnlyBuffer), "sendbuf");
    call.reduction = checked_reduction(op, datatype);
  }
  call.kind = Collective::Kind::kReduce;
  call.root = static_cast<int>(root);
  return call;
}

Collective allgather_call(const Team& team, const void* sendbuf, Integer sendcount, DatatypeHandle sendtype,
                          void* recvbuf, Integer recvcount, DatatypeHandle recvtype) {
  Collective call{.kind = Collective::Kind::kAllgather,
                  .output = checked_buffer(recvbuf, recvcount, recvtype, kReceiveBuffer, team.size())};
  const std::size_t block_bytes = call.output.size / static_cast<std::size_t>(team.size());
  if (sendbuf == in_place()) {
    call.input = call.output.slice(block_bytes * static_cast<std::size_t>(team.rank()), block_bytes);
    return call;
  }
  call.input = checked_buffer(sendbuf, sendcount, sendtype, kSendBuffer);
  if (call.input.size != block_bytes) {
    reject(call.input.size > block_bytes ? ErrorClass::kTruncate : ErrorClass::kCount, "sendcount is ",
           sendcount, " (", call.input.size, " bytes), but recvcount is ", recvcount, " (", block_bytes,
           " bytes)");
  }
  check_apart(call.input, call.output);
  return call;
}

Collective gather_call(const Team& team, const void* sendbuf, Integer sendcount, DatatypeHandle sendtype,
                       void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer root) {
  Collective call;
  if (checked_root(team, root) == team.rank()) {
    call = allgather_call(team, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype);
  } else {
    call.input = checked_buffer(sendbuf, sendcount, sendtype, kSendBuffer);
  }
  call.kind = Collective::Kind::kGather;
  call.root = static_cast<int>(root);
  return call;
}

RequestHandle start(CommHandle comm, Team& team, const Collective& call) {
  return hand_out(comm, team.start(call));
}

}  // namespace

void barrier(CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(Collective{}));
}

void ibarrier(CommHandle comm, RequestHandle& request) {
  Team& team = team_of(comm);
  request = start(comm, team, Collective{});
}

void bcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(broadcast_call(team, buffer, count, datatype, root)));
}

void ibcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm,
            RequestHandle& request) {
  Team& team = team_of(comm);
  request = start(comm, team, broadcast_call(team, buffer, count, datatype, root));
}

void allreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
               CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(allreduce_call(sendbuf, recvbuf, count, datatype, op)));
}

void iallreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
                CommHandle comm, RequestHandle& request) {
  Team& team = team_of(comm);
  request = start(comm, team, allreduce_call(sendbuf, recvbuf, count, datatype, op));
}

void reduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
            Integer root, CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(reduce_call(team, sendbuf, recvbuf, count, datatype, op, root)));
}

void ireduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
             Integer root, CommHandle comm, RequestHandle& request) {
  Team& team = team_of(comm);
  request = start(comm, team, reduce_call(team, sendbuf, recvbuf, count, datatype, op, root));
}

void allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
               Integer recvcount, DatatypeHandle recvtype, CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(allgather_call(team, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype)));
}

void iallgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                Integer recvcount, DatatypeHandle recvtype, CommHandle comm, RequestHandle& request) {
  Team& team = team_of(comm);
  request =
      start(comm, team, allgather_call(team, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype));
}

void gather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
            DatatypeHandle recvtype, Integer root, CommHandle comm) {
  Team& team = team_of(comm);
  check(team.run(gather_call(team, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root)));
}

void igather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm,
             RequestHandle& request) {
  Team& team = team_of(comm);
  request =
      start(comm, team, gather_call(team, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root));
}

}  // namespace weft::mpi
