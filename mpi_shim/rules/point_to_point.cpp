#include "mpi_shim/rules/point_to_point.h"

#include "host/memory/copy.h"
#include "mpi_shim/rules/buffers.h"
#include "mpi_shim/rules/receipts.h"

namespace weft::mpi {
namespace {

// The other end of a transfer, checked and in the engine's terms.
struct Partner {
  const Channel* channel = nullptr;  // null for MPI_PROC_NULL
  int rank = 0;
  int tag = 0;

  bool exists() const { return channel != nullptr; }
};

inline int checked_tag(Integer tag, const char* name) {
  if (tag < 0) [[unlikely]] {
    reject_value(ErrorClass::kTag, name, tag, "but must be 0 or more");
  }
  return static_cast<int>(tag);
}

inline Partner partner_at(const Channel& channel, Integer rank, const char* name, int tag) {
  if (rank >= 0 && rank < channel.size()) [[likely]] {
    return {&channel, static_cast<int>(rank), tag};
  }
  if (rank != symbol::kProcNull) {
    reject_value(ErrorClass::kRank, name, rank, "but comm has ranks 0 to ", channel.size() - 1);
  }
  return {};
}

inline Partner destination(CommHandle comm, Integer dest, Integer tag, const char* tag_name = "tag") {
  const Channel& channel = communicator(comm).channel();
  return partner_at(channel, dest, "dest", checked_tag(tag, tag_name));
}

inline Partner origin(CommHandle comm, Integer source, Integer tag, const char* tag_name = "tag") {
  const Channel& channel = communicator(comm).channel();
  const int wanted_tag = tag == symbol::kAnyTag ? kAnyTag : checked_tag(tag, tag_name);
  if (source == symbol::kAnySource) {
    return {&channel, kAnySource, wanted_tag};
  }
  return partner_at(channel, source, "source", wanted_tag);
}

Messenger& messenger() {
  return process().instance->messenger();
}

[[gnu::noinline]] void send_by_request(const Partner& to, const Buffer& payload, SendMode mode) {
  SendRequest& request = process().requests.blocking_send;
  messenger().send(*to.channel, to.rank, to.tag, payload, request, mode);
  block_on(request);
  check(request.status());
}

[[gnu::always_inline]] inline void send_and_wait(const Partner& to, const Buffer& payload, SendMode mode) {
  if (to.exists() &&
      !(mode == SendMode::kStandard && messenger().try_send(*to.channel, to.rank, to.tag, payload))) {
    send_by_request(to, payload, mode);
  }
}

inline RequestHandle start_send(CommHandle comm, const Partner& to, const Buffer& payload, SendMode mode) {
  const RequestHandle handle = process().requests.add(comm);
  if (to.exists()) [[likely]] {
    Operation& operation = process().requests[handle];
    operation.request = &operation.send;
    messenger().send(*to.channel, to.rank, to.tag, payload, operation.send, mode);
  }
  return handle;
}

inline void finish_receive(ReceiveRequest& request, Receipt& status) {
  block_on(request);
  fill(status, request.arrival());
  check(request.status());
}

void exchange(const Partner& to, const Buffer& payload, const Partner& from, const Buffer& buffer,
              Receipt& status) {
  if (!from.exists()) {
    send_and_wait(to, payload, SendMode::kStandard);
    status = kFromProcNull;
    return;
  }
  ReceiveRequest& request = process().requests.blocking_receive;
  messenger().receive(*from.channel, from.rank, from.tag, buffer, request);
  try {
    send_and_wait(to, payload, SendMode::kStandard);
  } catch (...) {
    // The receive must not outlive the call. The send's failure is the one to report.
    Messenger::cancel(request);
    block_on(request);
    throw;
  }
  finish_receive(request, status);
}

}  // namespace

void send(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
          CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  send_and_wait(to, checked_buffer(buf, count, datatype, kOnlyBuffer), SendMode::kStandard);
}

void ssend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  send_and_wait(to, checked_buffer(buf, count, datatype, kOnlyBuffer), SendMode::kSynchronous);
}

void recv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
          Receipt& status) {
  const Partner from = origin(comm, source, tag);
  const Buffer buffer = checked_buffer(buf, count, datatype, kOnlyBuffer);
  if (!from.exists()) [[unlikely]] {
    status = kFromProcNull;
    return;
  }
  ReceiveRequest& request = process().requests.blocking_receive;
  messenger().receive(*from.channel, from.rank, from.tag, buffer, request);
  finish_receive(request, status);
}

void isend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm, RequestHandle& request) {
  const Partner to = destination(comm, dest, tag);
  request = start_send(comm, to, checked_buffer(buf, count, datatype, kOnlyBuffer), SendMode::kStandard);
}

void issend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
            CommHandle comm, RequestHandle& request) {
  const Partner to = destination(comm, dest, tag);
  request = start_send(comm, to, checked_buffer(buf, count, datatype, kOnlyBuffer), SendMode::kSynchronous);
}

void irecv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
           RequestHandle& request) {
  const Partner from = origin(comm, source, tag);
  const Buffer buffer = checked_buffer(buf, count, datatype, kOnlyBuffer);
  request = process().requests.add(comm);
  if (from.exists()) [[likely]] {
    Operation& operation = process().requests[request];
    operation.request = &operation.receive;
    messenger().receive(*from.channel, from.rank, from.tag, buffer, operation.receive);
  }
}

void sendrecv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest, Integer sendtag,
              void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer source, Integer recvtag,
              CommHandle comm, Receipt& status) {
  const Partner to = destination(comm, dest, sendtag, "sendtag");
  const Partner from = origin(comm, source, recvtag, "recvtag");
  const Buffer payload = checked_buffer(sendbuf, sendcount, sendtype, kSendBuffer);
  const Buffer buffer = checked_buffer(recvbuf, recvcount, recvtype, kReceiveBuffer);
  // Only the start is compared: recvcount is an upper bound, and a shorter message may well do no harm.
  if (sendbuf == recvbuf && to.exists() && from.exists() && payload.size != 0 && buffer.size != 0) {
    reject(ErrorClass::kBuffer, "sendbuf and recvbuf are both ", sendbuf, "; use MPI_Sendrecv_replace");
  }
  exchange(to, payload, from, buffer, status);
}

void sendrecv_replace(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                      Integer source, Integer recvtag, CommHandle comm, Receipt& status) {
  const Partner to = destination(comm, dest, sendtag, "sendtag");
  const Partner from = origin(comm, source, recvtag, "recvtag");
  const Buffer buffer = checked_buffer(buf, count, datatype, kOnlyBuffer);
  if (!to.exists() || !from.exists() || buffer.size == 0) {
    exchange(to, buffer, from, buffer, status);
    return;
  }
  const std::unique_ptr<std::byte[]> storage(new std::byte[buffer.size]);
  const Buffer outgoing = Buffer::host(storage.get(), buffer.size);
  check(copy_and_wait(process().lane(), outgoing, buffer));
  exchange(to, outgoing, from, buffer, status);
}

void probe(Integer source, Integer tag, CommHandle comm, Receipt& status) {
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    status = kFromProcNull;
    return;
  }
  Result<Arrival> arrival = messenger().wait_for_message(*from.channel, from.rank, from.tag);
  check(arrival.status());
  fill(status, *arrival);
}

void iprobe(Integer source, Integer tag, CommHandle comm, Integer& flag, Receipt& status) {
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    flag = 1;
    status = kFromProcNull;
    return;
  }
  process().lane().progress_politely();
  const std::optional<Arrival> arrival = messenger().probe(*from.channel, from.rank, from.tag);
  flag = arrival ? 1 : 0;
  if (arrival) {
    fill(status, *arrival);
  }
}

}  // namespace weft::mpi
