#include "mpi_shim/rules/persistent.h"

#include "mpi_shim/rules/buffered.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"
#include "mpi_shim/rules/request_waits.h"

namespace weft::mpi {
namespace {

// The arguments that each start uses again. The program may free the datatype meanwhile.
struct Repeated {
  Repeated(const Partner& checked_partner, const View& checked_view)
      : partner(checked_partner), view(checked_view), layout(retain_layout(checked_view)) {}

  Partner partner;
  View view;
  LayoutPtr layout;
};

class PersistentSend final : public Activity {
 public:
  PersistentSend(Repeated call, SendMode mode) : call_(std::move(call)), mode_(mode) {}

  Request* pending() override { return uses_request_ ? unless_done(request_) : nullptr; }
  SendRequest* outgoing() override { return uses_request_ ? &request_ : nullptr; }
  Status outcome() const override { return uses_request_ ? request_.status() : Status(); }
  void conclude(Receipt& status, bool /*is_last*/) override {
    status.cancelled = uses_request_ && request_.cancelled();
  }
  void cancel() override {
    if (uses_request_) {
      cancel_transfer(request_);
    }
  }

 private:
  void restart() override {
    uses_request_ =
        call_.partner.exists() && (mode_ != SendMode::kStandard || !try_send(call_.partner, call_.view));
    if (uses_request_) {
      start_send(call_.partner, call_.view, request_, mode_);
    }
  }

  Repeated call_;
  SendMode mode_;
  bool uses_request_ = false;
  SendRequest request_;
};

class PersistentBufferedSend final : public Activity {
 public:
  PersistentBufferedSend(Repeated call, CommHandle comm) : call_(std::move(call)), comm_(comm) {}

  Request* pending() override { return nullptr; }

 private:
  void restart() override { send_buffered(comm_, call_.partner, call_.view); }

  Repeated call_;
  CommHandle comm_;
};

class PersistentReceive final : public Activity {
 public:
  explicit PersistentReceive(Repeated call) : call_(std::move(call)) { mark_done(request_); }

  Request* pending() override { return unless_done(request_); }
  Status outcome() const override { return request_.status(); }
  void conclude(Receipt& status, bool /*is_last*/) override {
    if (call_.partner.exists()) {
      fill(status, request_);
    } else {
      status = kFromProcNull;
    }
  }
  void cancel() override { cancel_transfer(request_); }

 private:
  void restart() override {
    if (call_.partner.exists()) {
      start_receive(call_.partner, call_.view, request_);
    }
  }

  Repeated call_;
  ReceiveRequest request_;
};

Repeated checked_send(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                      CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  return {to, checked_view(buf, count, datatype, kOnlyBuffer)};
}

// `index` is the request's place in an array, if it is in one.
void start_operation(const Operation& operation, std::optional<Integer> index) {
  with_blame_on(operation, [&] {
    if (!operation.is_idle()) [[unlikely]] {
      const bool is_persistent = operation.activity != nullptr && operation.activity->is_persistent();
      reject(ErrorClass::kRequest, index ? name_of_element(*index) : "request",
             is_persistent ? " has been started and not yet completed" : " is not persistent");
    }
    if (!operation.comm.is_null()) {
      check_not_revoked(process().communicators[operation.comm].channel());
    }
    operation.activity->start();
  });
}

}  // namespace

void send_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
               CommHandle comm, RequestHandle& request) {
  Repeated call = checked_send(buf, count, datatype, dest, tag, comm);
  request =
      open_persistent_request(comm, std::make_unique<PersistentSend>(std::move(call), SendMode::kStandard));
}

void ssend_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                CommHandle comm, RequestHandle& request) {
  Repeated call = checked_send(buf, count, datatype, dest, tag, comm);
  request = open_persistent_request(
      comm, std::make_unique<PersistentSend>(std::move(call), SendMode::kSynchronous));
}

void bsend_init(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                CommHandle comm, RequestHandle& request) {
  Repeated call = checked_send(buf, count, datatype, dest, tag, comm);
  request = open_persistent_request(comm, std::make_unique<PersistentBufferedSend>(std::move(call), comm));
}

void recv_init(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
               CommHandle comm, RequestHandle& request) {
  const Partner from = origin(comm, source, tag);
  Repeated call(from, checked_view(buf, count, datatype, kOnlyBuffer));
  request = open_persistent_request(comm, std::make_unique<PersistentReceive>(std::move(call)));
}

void start(RequestHandle request) {
  start_operation(operation_of(request), std::nullopt);
}

void startall(Integer /*count*/, const Requests& requests) {
  const Process& running = process();
  for (Integer index = 0; index < requests.size(); ++index) {
    const Operation* operation = running.requests.find(requests[index]);
    if (operation == nullptr) {
      reject_element(requests[index], index);
    }
    start_operation(*operation, index);
  }
}

}  // namespace weft::mpi
