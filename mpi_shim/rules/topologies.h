#pragma once

// The calls on virtual topologies. Weft never reorders ranks.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void topo_test(CommHandle comm, Integer& status);

// ---- grids.cpp

void dims_create(Integer nnodes, Integer ndims, int* dims);
void cart_create(CommHandle comm_old, Integer ndims, const int* dims, const int* periods, Integer reorder,
                 CommHandle& comm_cart);
void cart_map(CommHandle comm, Integer ndims, const int* dims, const int* periods, Integer& newrank);
void cart_sub(CommHandle comm, const int* remain_dims, CommHandle& newcomm);
void cartdim_get(CommHandle comm, Integer& ndims);
void cart_get(CommHandle comm, Integer maxdims, int* dims, int* periods, int* coords);
void cart_coords(CommHandle comm, Integer rank, Integer maxdims, int* coords);
void cart_rank(CommHandle comm, const int* coords, Integer& rank);
void cart_shift(CommHandle comm, Integer direction, Integer disp, Integer& rank_source, Integer& rank_dest);

// ---- graphs.cpp

void graph_create(CommHandle comm_old, Integer nnodes, const int* indx, const int* edges, Integer reorder,
                  CommHandle& comm_graph);
void graph_map(CommHandle comm, Integer nnodes, const int* indx, const int* edges, Integer& newrank);
void graphdims_get(CommHandle comm, Integer& nnodes, Integer& nedges);
void graph_get(CommHandle comm, Integer maxindex, Integer maxedges, int* indx, int* edges);
void graph_neighbors_count(CommHandle comm, Integer rank, Integer& nneighbors);
void graph_neighbors(CommHandle comm, Integer rank, Integer maxneighbors, int* neighbors);

void dist_graph_create(CommHandle comm_old, Integer n, const int* sources, const int* degrees,
                       const int* destinations, Weights<const int> weights, InfoHandle info, Integer reorder,
                       CommHandle& comm_dist_graph);
void dist_graph_create_adjacent(CommHandle comm_old, Integer indegree, const int* sources,
                                Weights<const int> sourceweights, Integer outdegree, const int* destinations,
                                Weights<const int> destweights, InfoHandle info, Integer reorder,
                                CommHandle& comm_dist_graph);
void dist_graph_neighbors_count(CommHandle comm, Integer& indegree, Integer& outdegree, Integer& weighted);
void dist_graph_neighbors(CommHandle comm, Integer maxindegree, int* sources, Weights<int> sourceweights,
                          Integer maxoutdegree, int* destinations, Weights<int> destweights);

// How many blocks a collective has on a communicator; none on a bad one.
struct BlockCounts {
  int ranks = 0;
  int sources = 0;  // these two in an exchange with neighbours
  int destinations = 0;
};
BlockCounts block_counts(CommHandle comm);

}  // namespace weft::mpi
