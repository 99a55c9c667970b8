#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

#include "host/base/status.h"
#include "ucx_backend/module.h"

namespace weft::ucx {

// The id of the one UCP active message that Weft uses.
constexpr unsigned kActiveMessageId = 0;

// Owns a UCP context and its one worker.
class Worker {
 public:
  // UCX passes every active message to `on_arrival`, with `owner`.
  Status open(Reach reach, ucp_am_recv_callback_t on_arrival, void* owner);
  void close() { worker_.reset(); }

  ucp_worker_h get() const { return worker_.get(); }
  const std::string& address() const { return address_; }
  int event_descriptor() const { return event_descriptor_; }

 private:
  Status open_context(Reach reach);
  Status open_worker();
  Status read_address();
  Status check(ucs_status_t status, const char* call) const;

  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  std::string address_;
  int event_descriptor_ = -1;  // the worker's own
  std::string logged_;
};

}  // namespace weft::ucx
