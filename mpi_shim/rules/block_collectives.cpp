#include "mpi_shim/rules/block_list.h"
#include "mpi_shim/rules/collective_call.h"

namespace weft::mpi {
namespace {

using enum coll::Collective::Kind;

void add_inputs(const CollectiveCall& call, coll::Blocks& blocks, const BlockList& list) {
  const int count = call.partners();
  blocks.inputs.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    blocks.add_input(list.block(index, call.staging));
  }
}

void add_outputs(const CollectiveCall& call, coll::Blocks& blocks, const BlockList& list) {
  const int count = call.partners();
  blocks.outputs.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    blocks.add_output(list.block(index, call.staging));
  }
}

const View& own_of(const CollectiveCall& call, const std::vector<View>& blocks) {
  return blocks[static_cast<std::size_t>(call.rank())];
}

// Blocks may interleave, so only those that start together are known to overlap.
void check_distinct(const View& sent, const View& received) {
  if (start_together(sent, received)) {
    reject(ErrorClass::kBuffer, "a block of sendbuf overlaps one of recvbuf, at ",
           static_cast<const void*>(sent.origin), "; pass MPI_IN_PLACE instead");
  }
}

// After the outputs, if this rank has any.
void add_contribution(const CollectiveCall& call, coll::Blocks& blocks, const void* sendbuf,
                      Integer sendcount, DatatypeHandle sendtype) {
  const bool keeps_own = !blocks.outputs.empty() && !call.is_inter();
  const bool is_in_place = keeps_own && call.is_in_place(sendbuf);
  blocks.add_input(is_in_place ? own_of(call, blocks.outputs)
                               : call.staging.view(sendbuf, sendcount, sendtype, kSendBuffer));
  if (keeps_own && !is_in_place) {
    check_distinct(blocks.inputs.front(), own_of(call, blocks.outputs));
    check_own_block(blocks.inputs.front().size, own_of(call, blocks.outputs).size, true);
  }
}

void exchange(const void* sendbuf, const BlockList& sent, const BlockList& received, CommHandle comm,
              const Style& style) {
  CollectiveCall call(kAlltoallv, comm, style);
  coll::Blocks& blocks = call.make_blocks();
  call.swaps = call.is_in_place(sendbuf);
  // Any rank's types may be too irregular for a kernel, and on a stream it cannot tell the others.
  call.shuns_kernels = style.is_on_stream && received.has_a_type_per_block();
  add_outputs(call, blocks, received);
  if (!call.swaps) {
    add_inputs(call, blocks, sent);
  }
  for (std::size_t partner = 0; partner < blocks.inputs.size(); ++partner) {
    check_distinct(blocks.inputs[partner], blocks.outputs[partner]);
  }
  if (!call.swaps && !call.is_inter()) {
    check_own_block(own_of(call, blocks.inputs).size, own_of(call, blocks.outputs).size, true);
  }
  call.finish();
}

}  // namespace

void gatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
             Integers recvcounts, Integers displs, DatatypeHandle recvtype, Integer root, CommHandle comm,
             const Style& style) {
  CollectiveCall call(kGatherv, comm, style);
  call.set_root(root);
  coll::Blocks& blocks = call.make_blocks();
  if (call.is_root()) {
    add_outputs(call, blocks, BlockList::varying(recvbuf, recvcounts, displs, recvtype, kGatheredBlocks));
  }
  if (call.is_member()) {
    add_contribution(call, blocks, sendbuf, sendcount, sendtype);
  }
  call.finish();
}

void scatterv(const void* sendbuf, Integers sendcounts, Integers displs, DatatypeHandle sendtype,
              void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer root, CommHandle comm,
              const Style& style) {
  CollectiveCall call(kScatterv, comm, style);
  call.set_root(root);
  coll::Blocks& blocks = call.make_blocks();
  const bool keeps_own = call.is_root() && call.is_member();
  if (call.is_root()) {
    add_inputs(call, blocks, BlockList::varying(sendbuf, sendcounts, displs, sendtype, kScatteredBlocks));
  }
  if (call.is_member()) {
    const bool is_in_place = keeps_own && call.is_in_place(recvbuf);
    blocks.add_output(is_in_place ? own_of(call, blocks.inputs)
                                  : call.staging.view(recvbuf, recvcount, recvtype, kReceiveBuffer));
  }
  if (keeps_own && !call.is_in_place(recvbuf)) {
    check_distinct(own_of(call, blocks.inputs), blocks.outputs.front());
    check_own_block(own_of(call, blocks.inputs).size, blocks.outputs.front().size, true);
  }
  call.finish();
}

void allgatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                Integers recvcounts, Integers displs, DatatypeHandle recvtype, CommHandle comm,
                const Style& style) {
  CollectiveCall call(kAllgatherv, comm, style);
  coll::Blocks& blocks = call.make_blocks();
  add_outputs(call, blocks, BlockList::varying(recvbuf, recvcounts, displs, recvtype, kGatheredBlocks));
  add_contribution(call, blocks, sendbuf, sendcount, sendtype);
  call.finish();
}

void alltoallv(const void* sendbuf, Integers sendcounts, Integers sdispls, DatatypeHandle sendtype,
               void* recvbuf, Integers recvcounts, Integers rdispls, DatatypeHandle recvtype, CommHandle comm,
               const Style& style) {
  exchange(sendbuf, BlockList::varying(sendbuf, sendcounts, sdispls, sendtype, kSentBlocks),
           BlockList::varying(recvbuf, recvcounts, rdispls, recvtype, kReceivedBlocks), comm, style);
}

void alltoallw(const void* sendbuf, Integers sendcounts, Integers sdispls, Datatypes sendtypes, void* recvbuf,
               Integers recvcounts, Integers rdispls, Datatypes recvtypes, CommHandle comm,
               const Style& style) {
  exchange(sendbuf, BlockList::typed(sendbuf, sendcounts, sdispls, sendtypes, kSentTypedBlocks),
           BlockList::typed(recvbuf, recvcounts, rdispls, recvtypes, kReceivedTypedBlocks), comm, style);
}

}  // namespace weft::mpi
