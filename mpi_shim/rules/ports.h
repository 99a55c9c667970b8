#pragma once

// Ports and service names, by which two groups find each other.

#include "host/watch/ports.h"
#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Collective over `comm`. Gives the inter-communicator to the group whose root the root finds.
CommHandle meet_other_group(CommHandle comm, Integer root,
                            FunctionRef<watch::Acquaintance()> find_other_root);
// The address of the sentinel that keeps this job's published names.
std::string name_keeper();

void open_port(InfoHandle info, TextOut port_name);
void close_port(TextIn port_name);
void comm_accept(const char* port_name, InfoHandle info, Integer root, CommHandle comm, CommHandle& newcomm);
void comm_connect(const char* port_name, InfoHandle info, Integer root, CommHandle comm, CommHandle& newcomm);
void comm_join(Integer fd, CommHandle& intercomm);
void comm_disconnect(CommHandle& comm);

void publish_name(const char* service_name, InfoHandle info, TextIn port_name);
void unpublish_name(const char* service_name, InfoHandle info, TextIn port_name);
void lookup_name(const char* service_name, InfoHandle info, TextOut port_name);

}  // namespace weft::mpi
