#include "mpi_shim/rules/point_to_point.h"

#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

// The slow paths take copies, so that the fast ones can keep the originals in registers.
[[gnu::noinline]] void send_by_request(Partner to, View payload, SendMode mode) {
  SendRequest request;
  request.mark_attended();
  start_send(to, payload, request, mode);
  block_on(request);
  check(request.status());
}

[[gnu::always_inline]] inline void send_and_wait(const Partner& to, const View& payload) {
  if (to.exists() && !try_send(to, payload)) {
    send_by_request(to, payload, SendMode::kStandard);
  }
}

[[gnu::noinline]] void open_send(CommHandle comm, Partner to, View payload, SendMode mode,
                                 RequestHandle& request) {
  Operation& operation = open_request(comm, request);
  if (to.exists()) {
    operation.request = &operation.send;
    start_send(to, payload, operation.send, mode);
  }
}

// The checked arguments of a call that sends and receives.
struct Exchange {
  Partner to;
  View payload;
  Partner from;
  View buffer;
};

Exchange checked_exchange(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest,
                          Integer sendtag, void* recvbuf, Integer recvcount, DatatypeHandle recvtype,
                          Integer source, Integer recvtag, CommHandle comm) {
  const Exchange call{.to = destination(comm, dest, sendtag, "sendtag"),
                      .payload = checked_view(sendbuf, sendcount, sendtype, kSendBuffer),
                      .from = origin(comm, source, recvtag, "recvtag"),
                      .buffer = checked_view(recvbuf, recvcount, recvtype, kReceiveBuffer)};
  if (call.to.exists() && call.from.exists() && start_together(call.payload, call.buffer)) {
    reject(ErrorClass::kBuffer, "sendbuf and recvbuf are both ", sendbuf, "; use MPI_Sendrecv_replace");
  }
  return call;
}

// What is sent is `copy`, unless nothing could overwrite the buffer.
Exchange checked_replacement(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                             Integer source, Integer recvtag, CommHandle comm, PackedCopy& copy) {
  Exchange call{.to = destination(comm, dest, sendtag, "sendtag"),
                .from = origin(comm, source, recvtag, "recvtag"),
                .buffer = checked_view(buf, count, datatype, kOnlyBuffer)};
  call.payload = call.buffer;
  if (call.to.exists() && call.from.exists()) {
    copy = PackedCopy(call.buffer);
    call.payload = copy.view();
  }
  return call;
}

void exchange_and_wait(const Exchange& call, Receipt& status) {
  if (!call.from.exists()) {
    send_and_wait(call.to, call.payload);
    status = kFromProcNull;
    return;
  }
  ReceiveRequest request;
  request.mark_attended();
  start_receive(call.from, call.buffer, request);
  try {
    send_and_wait(call.to, call.payload);
  } catch (...) {
    // The receive must not outlive the call. The send's failure is the one to report.
    cancel_transfer(request);
    block_on(request);
    throw;
  }
  finish_receive(request, status);
}

class Exchanging final : public Activity {
 public:
  Exchanging(const Exchange& call, PackedCopy copy) : copy_(std::move(copy)), receives_(call.from.exists()) {
    if (receives_) {
      start_receive(call.from, call.buffer, receive_);
    }
    if (call.to.exists()) {
      start_send(call.to, call.payload, send_);
    } else {
      mark_done(send_);
    }
  }

  Request* pending() override { return receives_ && !receive_.done() ? &receive_ : unless_done(send_); }
  SendRequest* outgoing() override { return &send_; }
  Status outcome() const override { return send_.status().ok() ? receive_.status() : send_.status(); }

  void conclude(Receipt& status, bool /*is_last*/) override {
    if (receives_) {
      fill(status, receive_);
    } else {
      status = kFromProcNull;
    }
    status.cancelled = status.cancelled || send_.cancelled();
  }

  void cancel() override {
    cancel_transfer(send_);
    if (receives_) {
      cancel_transfer(receive_);
    }
  }

 private:
  PackedCopy copy_;
  bool receives_;
  SendRequest send_;
  ReceiveRequest receive_;
};

}  // namespace

void reject_tag(Integer tag, const char* name) {
  reject_value(ErrorClass::kTag, name, tag,
               tag < 0 ? "but must be 0 or more" : concat("but MPI_TAG_UB is ", process().tag_bound));
}

PackedCopy::PackedCopy(const View& payload)
    : bytes_(std::make_unique_for_overwrite<std::byte[]>(payload.size)), size_bytes_(payload.size) {
  copy_data(view(), payload);
}

void send(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
          CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  send_and_wait(to, checked_view(buf, count, datatype, kOnlyBuffer));
}

void ssend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  const View payload = checked_view(buf, count, datatype, kOnlyBuffer);
  if (to.exists()) {
    send_by_request(to, payload, SendMode::kSynchronous);
  }
}

void recv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
          Receipt& status) {
  const Partner from = origin(comm, source, tag);
  const View buffer = checked_view(buf, count, datatype, kOnlyBuffer);
  if (!from.exists()) [[unlikely]] {
    status = kFromProcNull;
    return;
  }
  ReceiveRequest request;
  request.mark_attended();
  start_receive(from, buffer, request);
  finish_receive(request, status);
}

void isend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm, RequestHandle& request) {
  const Partner to = destination(comm, dest, tag);
  const View payload = checked_view(buf, count, datatype, kOnlyBuffer);
  if (!to.exists() || try_send(to, payload)) {
    request = process().completed_request;
  } else {
    open_send(comm, to, payload, SendMode::kStandard, request);
  }
}

void issend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
            CommHandle comm, RequestHandle& request) {
  const Partner to = destination(comm, dest, tag);
  open_send(comm, to, checked_view(buf, count, datatype, kOnlyBuffer), SendMode::kSynchronous, request);
}

void irecv(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag, CommHandle comm,
           RequestHandle& request) {
  const Partner from = origin(comm, source, tag);
  const View buffer = checked_view(buf, count, datatype, kOnlyBuffer);
  Operation& operation = open_request(comm, request);
  if (from.exists()) [[likely]] {
    operation.request = &operation.receive;
    start_receive(from, buffer, operation.receive);
  } else {
    operation.is_from_proc_null = true;
  }
}

void sendrecv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest, Integer sendtag,
              void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer source, Integer recvtag,
              CommHandle comm, Receipt& status) {
  exchange_and_wait(checked_exchange(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                                     recvtype, source, recvtag, comm),
                    status);
}

void sendrecv_replace(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                      Integer source, Integer recvtag, CommHandle comm, Receipt& status) {
  PackedCopy copy;
  exchange_and_wait(checked_replacement(buf, count, datatype, dest, sendtag, source, recvtag, comm, copy),
                    status);
}

void isendrecv(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest, Integer sendtag,
               void* recvbuf, Integer recvcount, DatatypeHandle recvtype, Integer source, Integer recvtag,
               CommHandle comm, RequestHandle& request) {
  const Exchange call = checked_exchange(sendbuf, sendcount, sendtype, dest, sendtag, recvbuf, recvcount,
                                         recvtype, source, recvtag, comm);
  request = open_request(comm, std::make_unique<Exchanging>(call, PackedCopy()));
}

void isendrecv_replace(void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer sendtag,
                       Integer source, Integer recvtag, CommHandle comm, RequestHandle& request) {
  PackedCopy copy;
  const Exchange call = checked_replacement(buf, count, datatype, dest, sendtag, source, recvtag, comm, copy);
  request = open_request(comm, std::make_unique<Exchanging>(call, std::move(copy)));
}

}  // namespace weft::mpi
