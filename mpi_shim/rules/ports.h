#pragma once

// Ports and service names, by which two groups of one job find each other.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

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
