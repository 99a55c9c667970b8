#pragma once

// Going on after a rank has died: the calls of User-Level Failure Mitigation (Bland et al., 2013).

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// For a communicator whose errors no longer end the job: tells the launcher to let this rank outlive others.
void note_errors_are_handled(CommHandle comm);

void comm_revoke(CommHandle comm);
void comm_is_revoked(CommHandle comm, Integer& flag);

void comm_get_failed(CommHandle comm, GroupHandle& failedgrp);
void comm_ack_failed(CommHandle comm, Integer num_to_ack, Integer& num_acked);
void comm_failure_ack(CommHandle comm);
void comm_failure_get_acked(CommHandle comm, GroupHandle& failedgrp);

void comm_agree(CommHandle comm, int* flag);
void comm_iagree(CommHandle comm, int* flag, RequestHandle& request);
void comm_shrink(CommHandle comm, CommHandle& newcomm);
void comm_ishrink(CommHandle comm, CommHandle& newcomm, RequestHandle& request);

}  // namespace weft::mpi
