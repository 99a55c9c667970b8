#pragma once

// The stream-ordered calls, which are Weft's own. A stream is a cudaStream_t.

#include "coll/team.h"
#include "host/stream/work.h"
#include "mpi_shim/rules/partners.h"

namespace weft::mpi {

void prepare_stream(void* stream);
void check_stream(void* stream);

void send_on_stream(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                    CommHandle comm, void* stream);
void recv_on_stream(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                    CommHandle comm, void* stream);
void sendrecv_on_stream(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest,
                        Integer sendtag, void* recvbuf, Integer recvcount, DatatypeHandle recvtype,
                        Integer source, Integer recvtag, CommHandle comm, void* stream);

void put_on_stream(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                   Integer target_rank, Integer target_disp, Integer target_count,
                   DatatypeHandle target_datatype, WinHandle win, void* stream);
void get_on_stream(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                   Integer target_rank, Integer target_disp, Integer target_count,
                   DatatypeHandle target_datatype, WinHandle win, void* stream);

// For other rules. There is no message for MPI_PROC_NULL.
void enqueue_work(void* stream, std::unique_ptr<stream::Work> work);
std::optional<stream::Message> message_of(CommHandle comm, const Partner& partner, const View& view);

// For the rules of the collectives. The buffers' spaces are left open.
void enqueue_collective(coll::Team& team, const coll::Collective& call, std::unique_ptr<coll::Blocks> blocks,
                        void* stream);
void copy_on_stream(const coll::Team& team, const Buffer& to, const Buffer& from, void* stream);

}  // namespace weft::mpi
