#include "mpi_shim/rules/probes.h"

#include "mpi_shim/rules/completion.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

MessageHandle hand_out_message(CommHandle comm, KeptMessage& claimed, Receipt& status) {
  const MessageHandle message = process().messages.add();
  process().messages[message] = {&claimed, comm};
  ++process().communicators[comm].users;
  fill(status, claimed.arrival());
  return message;
}

// A call that takes a message has no communicator of its own.
View checked_view_on(CommHandle comm, void* buf, Integer count, DatatypeHandle datatype) {
  try {
    return checked_view(buf, count, datatype, kOnlyBuffer);
  } catch (Error& error) {
    attribute_to(error, comm);
    throw;
  }
}

// A program that polls for a dead rank's message would never stop.
void check_can_come(const Partner& from) {
  if (process().lane().saw_departure()) [[unlikely]] {
    const Status obstacle =
        process().messenger().obstacle_to(*from.channel->group, {from.channel->context, from.rank, from.tag});
    check(obstacle.code() == Code::kPeerDied ? obstacle : Status());
  }
}

}  // namespace

void probe(Integer source, Integer tag, CommHandle comm, Receipt& status) {
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    status = kFromProcNull;
    return;
  }
  Result<Arrival> arrival = process().messenger().wait_for_message(*from.channel, from.rank, from.tag);
  check(arrival.status());
  fill(status, *arrival);
}

void iprobe(Integer source, Integer tag, CommHandle comm, Integer& flag, Receipt& status) {
  process().lane().progress_politely();
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    flag = 1;
    status = kFromProcNull;
    return;
  }
  const std::optional<Arrival> arrival = process().messenger().probe(*from.channel, from.rank, from.tag);
  flag = arrival ? 1 : 0;
  if (arrival) {
    fill(status, *arrival);
  } else {
    check_can_come(from);
  }
}

void mprobe(Integer source, Integer tag, CommHandle comm, MessageHandle& message, Receipt& status) {
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    message = predefined::kMessageNoProc;
    status = kFromProcNull;
    return;
  }
  Result<KeptMessage*> claimed = process().messenger().wait_and_claim(*from.channel, from.rank, from.tag);
  check(claimed.status());
  message = hand_out_message(comm, **claimed, status);
}

void improbe(Integer source, Integer tag, CommHandle comm, Integer& flag, MessageHandle& message,
             Receipt& status) {
  process().lane().progress_politely();
  const Partner from = origin(comm, source, tag);
  if (!from.exists()) {
    flag = 1;
    mprobe(source, tag, comm, message, status);
    return;
  }
  KeptMessage* claimed = process().messenger().claim(*from.channel, from.rank, from.tag);
  flag = claimed != nullptr ? 1 : 0;
  message = claimed != nullptr ? hand_out_message(comm, *claimed, status) : predefined::kMessageNull;
  if (claimed == nullptr) {
    check_can_come(from);
  }
}

void mrecv(void* buf, Integer count, DatatypeHandle datatype, MessageHandle& message, Receipt& status) {
  RequestHandle request;
  imrecv(buf, count, datatype, message, request);
  wait(request, status);
}

void imrecv(void* buf, Integer count, DatatypeHandle datatype, MessageHandle& message,
            RequestHandle& request) {
  if (message == predefined::kMessageNoProc) {
    checked_view(buf, count, datatype, kOnlyBuffer);
    open_request(predefined::kCommSelf, request).is_from_proc_null = true;
    message = predefined::kMessageNull;
    return;
  }
  const ClaimedMessage claimed = process().messages.get(message, "message");
  const View buffer = checked_view_on(claimed.comm, buf, count, datatype);
  Operation& operation = open_request(claimed.comm, request);
  operation.request = &operation.receive;
  process().messages.recycle(std::exchange(message, predefined::kMessageNull));
  process().release(claimed.comm);
  process().messenger().receive(process().communicators[claimed.comm].channel(), *claimed.message, buffer,
                                operation.receive);
}

}  // namespace weft::mpi
