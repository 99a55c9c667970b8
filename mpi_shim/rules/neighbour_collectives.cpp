#include "mpi_shim/rules/block_list.h"
#include "mpi_shim/rules/collective_call.h"
#include "mpi_shim/rules/topologies.h"
#include "mpi_shim/rules/topology.h"

namespace weft::mpi {
namespace {

class Exchange {
 public:
  Exchange(const BlockList& sent, const BlockList& received, CommHandle comm, const Style& style)
      : sent_(sent),
        received_(received),
        comm_(comm),
        call_(coll::Collective::Kind::kNeighbours, comm, style),
        blocks_(call_.make_blocks()) {}

  void run() {
    const Topology* topology = communicator(comm_).topology.get();
    if (topology == nullptr) {
      reject(ErrorClass::kTopology, "comm has no topology");
    }
    std::visit([&](const auto& shape) { add_all(shape); }, topology->shape);
    call_.finish();
  }

 private:
  // What a rank sends downwards arrives from above. In a ring of one or two, only the order tells the blocks
  // apart.
  void add_all(const Grid& grid) {
    for (int axis = 0; axis < std::ssize(grid.sizes); ++axis) {
      Integer below = 0;
      Integer above = 0;
      cart_shift(comm_, axis, 1, below, above);
      send(below, 2 * axis);
      send(above, 2 * axis + 1);
      receive(above, 2 * axis + 1);
      receive(below, 2 * axis);
    }
  }

  void add_all(const Graph& graph) {
    const auto node = static_cast<std::size_t>(call_.rank());
    const int first = node == 0 ? 0 : graph.ends[node - 1];
    for (int edge = first; edge < graph.ends[node]; ++edge) {
      send(graph.edges[static_cast<std::size_t>(edge)], edge - first);
      receive(graph.edges[static_cast<std::size_t>(edge)], edge - first);
    }
  }

  void add_all(const DistributedGraph& graph) {
    int block = 0;
    for (const DistributedGraph::Neighbour& destination : graph.destinations) {
      send(destination.rank, block++);
    }
    block = 0;
    for (const DistributedGraph::Neighbour& source : graph.sources) {
      receive(source.rank, block++);
    }
  }

  void send(Integer rank, int block) {
    if (rank != symbol::kProcNull) {
      blocks_.destinations.push_back(static_cast<int>(rank));
      blocks_.add_input(sent_.block(block, call_.staging));
    }
  }

  void receive(Integer rank, int block) {
    if (rank != symbol::kProcNull) {
      blocks_.sources.push_back(static_cast<int>(rank));
      blocks_.add_output(received_.block(block, call_.staging));
    }
  }

  BlockList sent_;
  BlockList received_;
  CommHandle comm_;
  CollectiveCall call_;
  coll::Blocks& blocks_;
};

}  // namespace

void neighbor_allgather(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                        Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style) {
  Exchange(BlockList::equal(sendbuf, sendcount, sendtype, kSendBuffer, false),
           BlockList::equal(recvbuf, recvcount, recvtype, kReceiveBuffer, true), comm, style)
      .run();
}

void neighbor_allgatherv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                         Integers recvcounts, Integers displs, DatatypeHandle recvtype, CommHandle comm,
                         const Style& style) {
  Exchange(BlockList::equal(sendbuf, sendcount, sendtype, kSendBuffer, false),
           BlockList::varying(recvbuf, recvcounts, displs, recvtype, kGatheredBlocks), comm, style)
      .run();
}

void neighbor_alltoall(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, void* recvbuf,
                       Integer recvcount, DatatypeHandle recvtype, CommHandle comm, const Style& style) {
  Exchange(BlockList::equal(sendbuf, sendcount, sendtype, kSendBuffer, true),
           BlockList::equal(recvbuf, recvcount, recvtype, kReceiveBuffer, true), comm, style)
      .run();
}

void neighbor_alltoallv(const void* sendbuf, Integers sendcounts, Integers sdispls, DatatypeHandle sendtype,
                        void* recvbuf, Integers recvcounts, Integers rdispls, DatatypeHandle recvtype,
                        CommHandle comm, const Style& style) {
  Exchange(BlockList::varying(sendbuf, sendcounts, sdispls, sendtype, kSentBlocks),
           BlockList::varying(recvbuf, recvcounts, rdispls, recvtype, kReceivedBlocks), comm, style)
      .run();
}

void neighbor_alltoallw(const void* sendbuf, Integers sendcounts, Integers sdispls, Datatypes sendtypes,
                        void* recvbuf, Integers recvcounts, Integers rdispls, Datatypes recvtypes,
                        CommHandle comm, const Style& style) {
  Exchange(BlockList::typed(sendbuf, sendcounts, sdispls, sendtypes, kSentTypedBlocks),
           BlockList::typed(recvbuf, recvcounts, rdispls, recvtypes, kReceivedTypedBlocks), comm, style)
      .run();
}

}  // namespace weft::mpi
