#include "mpi_shim/rules/collectives.h"

#include "mpi_shim/rules/inter_collectives.h"
#include "mpi_shim/rules/operations.h"
#include "mpi_shim/rules/staging.h"

namespace weft::mpi {
namespace {

using coll::Collective;
using coll::Team;

constexpr BufferNames kBroadcastBuffer{"buffer", "count", "datatype"};

int checked_root(const Team& team, Integer root) {
  if (root < 0 || root >= team.size()) [[unlikely]] {
    reject_value(ErrorClass::kRoot, "root", root, "but comm has ranks 0 to ", team.size() - 1);
  }
  return static_cast<int>(root);
}

Access output_access(const void* sendbuf) {
  return sendbuf == in_place() ? Access::kUpdate : Access::kWrite;
}

// Each of these checks one collective's arguments, and looks at none that the standard says are ignored.

Collective broadcast_call(Staging& staging, const Communicator& on, void* buffer, Integer count,
                          DatatypeHandle datatype, Integer root) {
  if (on.is_inter()) [[unlikely]] {
    return across::broadcast_call(staging, *on.bridge, buffer, count, datatype, root);
  }
  const Team& team = *on.team;
  const Access access = root == team.rank() ? Access::kRead : Access::kWrite;
  return {.kind = Collective::Kind::kBroadcast,
          .output = staging.data(buffer, count, datatype, kBroadcastBuffer, access),
          .root = checked_root(team, root)};
}

// It has one return, so that the result is built in place. A copy of it would stall on store forwarding.
[[gnu::always_inline]] inline Collective intra_allreduce_call(Staging& staging, const void* sendbuf,
                                                              void* recvbuf, Integer count,
                                                              DatatypeHandle datatype, OpHandle op) {
  Collective call{.kind = Collective::Kind::kAllreduce,
                  .output = staging.operand(recvbuf, count, datatype, "recvbuf", output_access(sendbuf)),
                  .reduction = checked_reduction(op, datatype)};
  if (sendbuf == in_place()) {
    // A copy of the whole Buffer would stall on store forwarding.
    call.input = call.output.slice(0, call.output.size);
  } else {
    call.input = staging.operand(sendbuf, count, datatype, "sendbuf", Access::kRead);
    check_apart(call.input, call.output);
  }
  return call;
}

[[gnu::always_inline]] inline Collective allreduce_call(Staging& staging, const Communicator& on,
                                                        const void* sendbuf, void* recvbuf, Integer count,
                                                        DatatypeHandle datatype, OpHandle op) {
  if (on.is_inter()) [[unlikely]] {
    return across::reduce_call(staging, *on.bridge, sendbuf, recvbuf, count, datatype, op, std::nullopt);
  }
  return intra_allreduce_call(staging, sendbuf, recvbuf, count, datatype, op);
}

Collective reduce_call(Staging& staging, const Communicator& on, const void* sendbuf, void* recvbuf,
                       Integer count, DatatypeHandle datatype, OpHandle op, Integer root) {
  if (on.is_inter()) [[unlikely]] {
    return across::reduce_call(staging, *on.bridge, sendbuf, recvbuf, count, datatype, op, root);
  }
  const Team& team = *on.team;
  Collective call;
  if (checked_root(team, root) == team.rank()) {
    call = intra_allreduce_call(staging, sendbuf, recvbuf, count, datatype, op);
  } else {
    call.input = staging.operand(sendbuf, count, datatype, "sendbuf", Access::kRead);
    call.reduction = checked_reduction(op, datatype);
  }
  call.kind = Collective::Kind::kReduce;
  call.root = static_cast<int>(root);
  return call;
}

Collective allgather_call(Staging& staging, const Communicator& on, const void* sendbuf, Integer sendcount,
                          DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
                          DatatypeHandle recvtype) {
  if (on.is_inter()) [[unlikely]] {
    return across::gather_call(staging, *on.bridge, sendbuf, sendcount, sendtype, recvbuf, recvcount,
                               recvtype, std::nullopt);
  }
  const Team& team = *on.team;
  Collective call{.kind = Collective::Kind::kAllgather,
                  .output = staging.data(recvbuf, recvcount, recvtype, kReceiveBuffer, output_access(sendbuf),
                                         team.size())};
  const std::size_t block_bytes = call.output.size / static_cast<std::size_t>(team.size());
  if (sendbuf == in_place()) {
    call.input = call.output.slice(block_bytes * static_cast<std::size_t>(team.rank()), block_bytes);
    return call;
  }
  call.input = staging.data(sendbuf, sendcount, sendtype, kSendBuffer, Access::kRead);
  if (call.input.size != block_bytes) {
    reject(call.input.size > block_bytes ? ErrorClass::kTruncate : ErrorClass::kCount, "sendcount is ",
           sendcount, " (", call.input.size, " bytes), but recvcount is ", recvcount, " (", block_bytes,
           " bytes)");
  }
  check_apart(call.input, call.output);
  return call;
}

Collective gather_call(Staging& staging, const Communicator& on, const void* sendbuf, Integer sendcount,
                       DatatypeHandle sendtype, void* recvbuf, Integer recvcount, DatatypeHandle recvtype,
                       Integer root) {
  if (on.is_inter()) [[unlikely]] {
    return across::gather_call(staging, *on.bridge, sendbuf, sendcount, sendtype, recvbuf, recvcount,
                               recvtype, root);
  }
  const Team& team = *on.team;
  Collective call;
  if (checked_root(team, root) == team.rank()) {
    call = allgather_call(staging, on, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype);
  } else {
    call.input = staging.data(sendbuf, sendcount, sendtype, kSendBuffer, Access::kRead);
  }
  call.kind = Collective::Kind::kGather;
  call.root = static_cast<int>(root);
  return call;
}

inline void run(const Communicator& on, const Staging& staging, const Collective& call) {
  if (on.is_inter()) [[unlikely]] {
    across::run(*on.bridge, call);
  } else {
    check(on.team->run(call));
  }
  staging.deliver();
}

RequestHandle start(CommHandle comm, const Communicator& on, const Staging& staging, const Collective& call) {
  RequestHooks hooks;
  if (!staging.empty()) {
    hooks.on_success = [staging] { staging.deliver(); };
  }
  return hand_out(comm, on.is_inter() ? on.bridge->start(call) : on.team->start(call), std::move(hooks));
}

}  // namespace

void barrier(CommHandle comm) {
  const Communicator& on = communicator(comm);
  run(on, Staging(), Collective{});
}

void ibarrier(CommHandle comm, RequestHandle& request) {
  const Communicator& on = communicator(comm);
  request = start(comm, on, Staging(), Collective{});
}

void bcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm) {
  const Communicator& on = communicator(comm);
  Staging staging;
  run(on, staging, broadcast_call(staging, on, buffer, count, datatype, root));
}

void ibcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm,
            RequestHandle& request) {
  const Communicator& on = communicator(comm);
  Staging staging;
  request = start(comm, on, staging, broadcast_call(staging, on, buffer, count, datatype, root));
}

void allreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
               CommHandle comm) {
  const Communicator& on = communicator(comm);
  Staging staging;
  run(on, staging, allreduce_call(staging, on, sendbuf, recvbuf, count, datatype, op));
}

void iallreduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
                CommHandle comm, RequestHandle& request) {
  const Communicator& on = communicator(comm);
  Staging staging;
  request = start(comm, on, staging, allreduce_call(staging, on, sendbuf, recvbuf, count, datatype, op));
}

void reduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
            Integer root, CommHandle comm) {
  const Communicator& on = communicator(comm);
  Staging staging;
  run(on, staging, reduce_call(staging, on, sendbuf, recvbuf, count, datatype, op, root));
}

void ireduce(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype, OpHandle op,
             Integer root, CommHandle comm, RequestHandle& request) {
  const Communicator& on = communicator(comm);
  Staging staging;
  request = start(comm, on, staging, reduce_call(staging, on, sendbuf, recvbuf, count, datatype, op, root));
}

void allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
               Integer recvcount, DatatypeHandle recvtype, CommHandle comm) {
  const Communicator& on = communicator(comm);
  Staging staging;
  run(on, staging, allgather_call(staging, on, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype));
}

void iallgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                Integer recvcount, DatatypeHandle recvtype, CommHandle comm, RequestHandle& request) {
  const Communicator& on = communicator(comm);
  Staging staging;
  request = start(comm, on, staging,
                  allgather_call(staging, on, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype));
}

void gather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
            DatatypeHandle recvtype, Integer root, CommHandle comm) {
  const Communicator& on = communicator(comm);
  Staging staging;
  run(on, staging,
      gather_call(staging, on, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root));
}

void igather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm,
             RequestHandle& request) {
  const Communicator& on = communicator(comm);
  Staging staging;
  request = start(comm, on, staging,
                  gather_call(staging, on, sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root));
}

}  // namespace weft::mpi
