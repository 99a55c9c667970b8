#pragma once

#include <memory>

#include "host/peers/group.h"
#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

const std::shared_ptr<const Group>& group_of(GroupHandle group, const char* name);
SessionHandle session_of(GroupHandle group);
GroupHandle make_group(std::shared_ptr<const Group> group, SessionHandle session);
// MPI_IDENT, MPI_SIMILAR or MPI_UNEQUAL.
Integer compare(const Group& first, const Group& second);
// The members of `first` that `second` lacks, in their order.
Group difference(const Group& first, const Group& second);

void group_size(GroupHandle group, Integer& size);
void group_rank(GroupHandle group, Integer& rank);
void group_translate_ranks(GroupHandle group1, Integer n, ArrayIn<Integer> ranks1, GroupHandle group2,
                           ArrayOut<Integer> ranks2);
void group_compare(GroupHandle group1, GroupHandle group2, Integer& result);
void group_union(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup);
void group_intersection(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup);
void group_difference(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup);
void group_incl(GroupHandle group, Integer n, ArrayIn<Integer> ranks, GroupHandle& newgroup);
void group_excl(GroupHandle group, Integer n, ArrayIn<Integer> ranks, GroupHandle& newgroup);
void group_range_incl(GroupHandle group, Integer n, const int (*ranges)[3], GroupHandle& newgroup);
void group_range_excl(GroupHandle group, Integer n, const int (*ranges)[3], GroupHandle& newgroup);
void group_free(GroupHandle& group);

}  // namespace weft::mpi
