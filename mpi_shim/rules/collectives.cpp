#include "mpi_shim/rules/collective_call.h"

namespace weft::mpi {
namespace {

using enum coll::Collective::Kind;

// One side's arguments.
struct Side {
  const void* address;
  Integer count;
  DatatypeHandle datatype;
  const BufferNames& names;
  Access access;

  Buffer data(CollectiveCall& call, int blocks) const {
    return call.staging.data(address, count, datatype, names, access, blocks);
  }
};

Side sent(const void* address, Integer count, DatatypeHandle datatype) {
  return {address, count, datatype, kSendBuffer, Access::kRead};
}

Side received(const void* address, Integer count, DatatypeHandle datatype, bool is_in_place) {
  return {address, count, datatype, kReceiveBuffer, is_in_place ? Access::kUpdate : Access::kWrite};
}

// The buffer with one block, for a rank that also has `all`.
[[gnu::always_inline]] inline Buffer single_beside(CollectiveCall& call, const Side& single,
                                                   const Buffer& all) {
  const std::size_t block_bytes = all.size / static_cast<std::size_t>(call.partners());
  if (call.is_in_place(single.address)) {
    return all.slice(block_bytes * static_cast<std::size_t>(call.rank()), block_bytes);
  }
  const Buffer own = single.data(call, 1);
  const bool sends = single.access == Access::kRead;
  if (!call.is_inter() && own.size != block_bytes) [[unlikely]] {
    check_own_block(sends ? own.size : block_bytes, sends ? block_bytes : own.size, false);
  }
  check_apart(sends ? own : all, sends ? all : own);
  return own;
}

}  // namespace

void barrier(CommHandle comm, const Style& style) {
  CollectiveCall(kBarrier, comm, style).finish();
}

void bcast(void* buffer, Integer count, DatatypeHandle datatype, Integer root, CommHandle comm,
           const Style& style) {
  static constexpr BufferNames kNames{"buffer", "count", "datatype"};

  CollectiveCall call(kBroadcast, comm, style);
  call.set_root(root);
  if (call.is_root() || call.is_member()) {
    call.output =
        call.staging.data(buffer, count, datatype, kNames, call.is_root() ? Access::kRead : Access::kWrite);
  }
  call.finish();
}

void gather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf, Integer recvcount,
            DatatypeHandle recvtype, Integer root, CommHandle comm, const Style& style) {
  CollectiveCall call(kGather, comm, style);
  call.set_root(root);
  const Side single = sent(sendbuf, sendcount, sendtype);
  if (call.is_root()) {
    call.output =
        received(recvbuf, recvcount, recvtype, call.is_in_place(sendbuf)).data(call, call.partners());
  }
  if (call.is_member()) {
    call.input = call.is_root() ? single_beside(call, single, call.output) : single.data(call, 1);
  }
  call.finish();
}

void scatter(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm, const Style& style) {
  CollectiveCall call(kScatter, comm, style);
  call.set_root(root);
  const Side single = received(recvbuf, recvcount, recvtype, false);
  if (call.is_root()) {
    call.input = sent(sendbuf, sendcount, sendtype).data(call, call.partners());
  }
  if (call.is_member()) {
    call.output = call.is_root() ? single_beside(call, single, call.input) : single.data(call, 1);
  }
  call.finish();
}

void allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
               Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style) {
  CollectiveCall call(kAllgather, comm, style);
  call.output = received(recvbuf, recvcount, recvtype, call.is_in_place(sendbuf)).data(call, call.partners());
  call.input = single_beside(call, sent(sendbuf, sendcount, sendtype), call.output);
  call.finish();
}

void alltoall(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
              Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style) {
  CollectiveCall call(kAlltoall, comm, style);
  const auto blocks = static_cast<std::size_t>(call.partners());
  call.swaps = call.is_in_place(sendbuf);
  call.output = received(recvbuf, recvcount, recvtype, call.swaps).data(call, call.partners());
  if (call.swaps) {
    call.input = call.output;
  } else {
    call.input = sent(sendbuf, sendcount, sendtype).data(call, call.partners());
    check_apart(call.input, call.output);
  }
  if (!call.is_inter() && call.input.size != call.output.size) [[unlikely]] {
    check_own_block(call.input.size / blocks, call.output.size / blocks, false);
  }
  call.finish();
}

}  // namespace weft::mpi
