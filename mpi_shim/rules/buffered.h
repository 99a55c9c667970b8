#pragma once

#include "host/layout/view.h"
#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

struct Partner;

// The memory that a program gives for buffered sends.
struct Attachment {
  void* address = nullptr;  // as the caller's ABI spells it
  bool is_automatic = false;
};

// Copies the payload unless it can leave at once.
void send_buffered(CommHandle comm, const Partner& to, const View& payload);

void bsend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm);
void ibsend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
            CommHandle comm, RequestHandle& request);

void buffer_attach(Attachment buffer, Integer size);
void buffer_detach(void* buffer_addr, Integer& size);
void buffer_flush();
void buffer_iflush(RequestHandle& request);

void comm_attach_buffer(CommHandle comm, Attachment buffer, Integer size);
void comm_detach_buffer(CommHandle comm, void* buffer_addr, Integer& size);
void comm_flush_buffer(CommHandle comm);
void comm_iflush_buffer(CommHandle comm, RequestHandle& request);

void session_attach_buffer(SessionHandle session, Attachment buffer, Integer size);
void session_detach_buffer(SessionHandle session, void* buffer_addr, Integer& size);
void session_flush_buffer(SessionHandle session);
void session_iflush_buffer(SessionHandle session, RequestHandle& request);

}  // namespace weft::mpi
