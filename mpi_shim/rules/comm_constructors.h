#pragma once

// The calls that make and free communicators.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void comm_dup(CommHandle comm, CommHandle& newcomm);
void comm_dup_with_info(CommHandle comm, InfoHandle info, CommHandle& newcomm);
void comm_idup(CommHandle comm, CommHandle& newcomm, RequestHandle& request);
void comm_idup_with_info(CommHandle comm, InfoHandle info, CommHandle& newcomm, RequestHandle& request);

void comm_create(CommHandle comm, GroupHandle group, CommHandle& newcomm);
void comm_create_group(CommHandle comm, GroupHandle group, Integer tag, CommHandle& newcomm);
void comm_create_from_group(GroupHandle group, TextIn stringtag, InfoHandle info, ErrhandlerHandle errhandler,
                            CommHandle& newcomm);
void comm_split(CommHandle comm, Integer color, Integer key, CommHandle& newcomm);
void comm_split_type(CommHandle comm, Integer split_type, Integer key, InfoHandle info, CommHandle& newcomm);
void get_hw_resource_info(InfoHandle& hw_info);

void intercomm_create(CommHandle local_comm, Integer local_leader, CommHandle peer_comm,
                      Integer remote_leader, Integer tag, CommHandle& newintercomm);
void intercomm_create_from_groups(GroupHandle local_group, Integer local_leader, GroupHandle remote_group,
                                  Integer remote_leader, TextIn stringtag, InfoHandle info,
                                  ErrhandlerHandle errhandler, CommHandle& newintercomm);
void intercomm_merge(CommHandle intercomm, Integer high, CommHandle& newintracomm);

void comm_free(CommHandle& comm);

}  // namespace weft::mpi
