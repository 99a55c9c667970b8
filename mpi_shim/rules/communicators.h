#pragma once

// What a program asks of a communicator, and stores on it.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void comm_rank(CommHandle comm, Integer& rank);
void comm_size(CommHandle comm, Integer& size);
void comm_group(CommHandle comm, GroupHandle& group);
void comm_remote_size(CommHandle comm, Integer& size);
void comm_remote_group(CommHandle comm, GroupHandle& group);
void comm_compare(CommHandle comm1, CommHandle comm2, Integer& result);
void comm_test_inter(CommHandle comm, Integer& flag);

void comm_set_name(CommHandle comm, TextIn comm_name);
void comm_get_name(CommHandle comm, TextOut comm_name, Integer& resultlen);
void comm_set_info(CommHandle comm, InfoHandle info);
void comm_get_info(CommHandle comm, InfoHandle& info_used);

// The value of a predefined attribute, if `keyval` is one and it is set. `last_code` is that of
// MPI_LASTUSEDCODE.
std::optional<Integer> predefined_attribute(CommHandle comm, Integer keyval, Integer last_code);
// For any other key.
void get_cached_attribute(CommHandle comm, Integer keyval, void* attribute_val, Integer& flag);
void comm_set_attr(CommHandle comm, Integer keyval, void* attribute_val);
void comm_delete_attr(CommHandle comm, Integer keyval);
// Runs the delete callbacks of the predefined communicators, while MPI is still whole.
void delete_attributes_at_finalize();

}  // namespace weft::mpi
