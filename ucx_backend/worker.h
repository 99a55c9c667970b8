#pragma once

#include <ucp/api/ucp.h>

#include <memory>
#include <string>

#include "host/base/status.h"
#include "ucx_backend/module.h"
#include "ucx_backend/segments.h"

namespace weft::ucx {

// The id of the one UCP active message that Weft uses.
constexpr unsigned kActiveMessageId = 0;

// Whether the UCX that is loaded is 1.`least_minor` or later.
bool version_is_at_least(unsigned least_minor);

// What carries an endpoint's bytes.
enum class Medium {
  kOther,  // or unknown, as always with UCX 1.13
  kTcp,    // and nothing else, for host memory
  kRdma,   // a reliable transport of InfiniBand or RoCE, among others
};

Medium medium_of(ucp_ep_h endpoint);

inline ucp_request_param_t with_flags(ucp_request_param_t parameters, std::uint32_t flags) {
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = flags;
  return parameters;
}

// Owns a UCP context and its one worker.
class Worker {
 public:
  // UCX passes every active message to `on_arrival`, with `owner`.
  Status open(Reach reach, ucp_am_recv_callback_t on_arrival, void* owner);
  void close() { worker_.reset(); }

  // Opens an endpoint that reports its peer's failure to `on_error`.
  ucs_status_t connect(std::string_view address, const ucp_err_handler_t& on_error, ucp_ep_h& endpoint);
  // The error for a call that is part of the start.
  Status check(ucs_status_t status, const char* call) const;

  // True if anything happened.
  bool progress() {
    progressing_ = true;
    const bool busy = ucp_worker_progress(get()) != 0;
    progressing_ = false;
    return busy;
  }

  // A thread may sleep on the event descriptor while another uses the worker. What a callback notes outside
  // progress() waits for a poll, and the network will not wake the sleeper for it.
  void set_has_sleeper(bool has_sleeper) { has_sleeper_ = has_sleeper; }
  void wake_sleeper() {
    if (!progressing_ && has_sleeper_) [[unlikely]] {
      has_sleeper_ = false;
      ucp_worker_signal(get());
    }
  }

  // Counts the operations and exposures for which any call of UCX may copy GPU memory.
  void add_gpu_user() { ++gpu_users_; }
  void remove_gpu_user() { --gpu_users_; }
  bool has_gpu_users() const { return gpu_users_ != 0; }

  ucp_context_h context() const { return context_.get(); }
  ucp_worker_h get() const { return worker_.get(); }
  const std::string& address() const { return address_; }
  const Segments& segments() const { return segments_; }
  int event_descriptor() const { return event_descriptor_; }

 private:
  Status open_context(Reach reach);
  Status open_worker();
  Status read_address();

  std::unique_ptr<ucp_context, decltype(&ucp_cleanup)> context_{nullptr, ucp_cleanup};
  std::unique_ptr<ucp_worker, decltype(&ucp_worker_destroy)> worker_{nullptr, ucp_worker_destroy};
  const Segments segments_ = Segments::from_environment();
  std::string address_;
  int event_descriptor_ = -1;  // the worker's own
  std::size_t gpu_users_ = 0;
  bool has_sleeper_ = false;
  bool progressing_ = false;
  std::string logged_;
};

}  // namespace weft::ucx
