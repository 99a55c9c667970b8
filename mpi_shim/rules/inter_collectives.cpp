#include "mpi_shim/rules/inter_collectives.h"

#include "mpi_shim/rules/operations.h"

namespace weft::mpi::across {
namespace {

using coll::Bridge;
using coll::Collective;

int checked_root(const Bridge& bridge, Integer root) {
  if (root == symbol::kRoot) {
    return Bridge::kThisProcess;
  }
  if (root == symbol::kProcNull) {
    return Bridge::kAnotherOfThisSide;
  }
  if (root < 0 || root >= bridge.remote()->size()) {
    reject_value(ErrorClass::kRoot, "root", root, "but the remote group has ranks 0 to ",
                 bridge.remote()->size() - 1);
  }
  return static_cast<int>(root);
}

}  // namespace

Collective broadcast_call(Staging& staging, const Bridge& bridge, void* buffer, Integer count,
                          DatatypeHandle datatype, Integer root) {
  Collective call{.kind = Collective::Kind::kBroadcast, .root = checked_root(bridge, root)};
  if (root != symbol::kProcNull) {
    call.output = staging.data(buffer, count, datatype, {"buffer", "count", "datatype"},
                               root == symbol::kRoot ? Access::kRead : Access::kWrite);
  }
  return call;
}

Collective reduce_call(Staging& staging, const Bridge& bridge, const void* sendbuf, void* recvbuf,
                       Integer count, DatatypeHandle datatype, OpHandle op, std::optional<Integer> root) {
  Collective call{.kind = root ? Collective::Kind::kReduce : Collective::Kind::kAllreduce,
                  .root = root ? checked_root(bridge, *root) : 0};
  if (call.root >= 0) {
    call.input = staging.operand(sendbuf, count, datatype, "sendbuf", Access::kRead);
  }
  if (!root || root == symbol::kRoot) {
    call.output = staging.operand(recvbuf, count, datatype, "recvbuf", Access::kWrite);
  }
  if (root != symbol::kProcNull) {
    call.reduction = checked_reduction(op, datatype);
  }
  check_apart(call.input, call.output);
  return call;
}

Collective gather_call(Staging& staging, const Bridge& bridge, const void* sendbuf, Integer sendcount,
                       DatatypeHandle sendtype, void* recvbuf, Integer recvcount, DatatypeHandle recvtype,
                       std::optional<Integer> root) {
  Collective call{.kind = root ? Collective::Kind::kGather : Collective::Kind::kAllgather,
                  .root = root ? checked_root(bridge, *root) : 0};
  if (call.root >= 0) {
    call.input = staging.data(sendbuf, sendcount, sendtype, kSendBuffer, Access::kRead);
  }
  if (!root || root == symbol::kRoot) {
    call.output =
        staging.data(recvbuf, recvcount, recvtype, kReceiveBuffer, Access::kWrite, bridge.remote()->size());
  }
  check_apart(call.input, call.output);
  return call;
}

void run(Bridge& bridge, const Collective& call) {
  if (const std::unique_ptr<Request> request = bridge.start(call)) {
    check(process().lane().wait(*request));
  }
}

}  // namespace weft::mpi::across
