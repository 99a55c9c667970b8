#include "ucx_backend/worker.h"

#include <array>
#include <cstdlib>
#include <vector>

#include "host/base/signals_blocked.h"
#include "ucx_backend/error_log.h"

namespace weft::ucx {
namespace {

struct Default {
  std::string name;  // without "UCX_"
  std::string value;
};

bool set_by_user(std::string_view name) {
  return std::getenv(concat("UCX_", name).c_str()) != nullptr;
}

// Before 1.17, ucp_config_modify() knows a transport's settings without the transport's name.
bool takes_prefixed_names() {
  return version_is_at_least(17);
}

std::vector<Default> defaults_for(Reach reach, const Segments& segments) {
  std::vector<Default> defaults = {
      // Weft has its own shared memory and CUDA IPC. Older versions warn of a name that they lack.
      {"TLS", version_is_at_least(19) ? "^sm,cuda_ipc" : "^sm"},
      // Where the network does not tell of a peer's death, UCX would ask only every 20 seconds.
      {"KEEPALIVE_INTERVAL", "1s"},
      // UCX's TCP transport completes a zero-copy active message twice if the peer dies in the middle of it
      // (uct_tcp_ep_sendv). Rendezvous by RDMA does not depend on this threshold.
      {"ZCOPY_THRESH", "inf"},
      // Weft names each message's protocol. Yet UCX sends at once only what it would never have chosen a
      // rendezvous for, which over TCP is less than 2 KiB.
      {"RNDV_THRESH", "512k"},
  };
  for (const auto& [name, size_bytes] :
       {std::pair("TX_SEG_SIZE", segments.send_bytes), std::pair("RX_SEG_SIZE", segments.receive_bytes)}) {
    if (!set_by_user(concat("TCP_", name))) {
      defaults.push_back({concat(takes_prefixed_names() ? "TCP_" : "", name), concat(size_bytes)});
    }
  }
  // Else connecting to a node that is silent blocks for minutes.
  if (!set_by_user("TCP_CONN_NB")) {
    defaults.push_back({takes_prefixed_names() ? "TCP_CONN_NB" : "CONN_NB", "y"});
  }
  // Else UCX allocates and frees GPU memory while it plans a transfer, and a free waits for running kernels.
  if (version_is_at_least(19)) {
    defaults.push_back({"RNDV_FRAG_MEM_TYPES", "host"});
  }
  // Transports that the user chose may need other devices.
  if (reach == Reach::kThisMachine && !set_by_user("TLS")) {
    defaults.push_back({"NET_DEVICES", "lo"});
  }
  return defaults;
}

}  // namespace

bool version_is_at_least(unsigned least_minor) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  return major > 1 || minor >= least_minor;
}

Medium medium_of([[maybe_unused]] ucp_ep_h endpoint) {
#if UCP_API_VERSION >= UCP_VERSION(1, 14)
  std::array<ucp_transport_entry_t, 64> lanes{};
  ucp_ep_attr_t attributes{};
  attributes.field_mask = UCP_EP_ATTR_FIELD_TRANSPORTS;
  attributes.transports = {lanes.data(), static_cast<unsigned>(lanes.size()), sizeof(lanes[0])};
  if (ucp_ep_query(endpoint, &attributes) != UCS_OK) {
    return Medium::kOther;
  }
  bool all_tcp = true;
  for (const ucp_transport_entry_t& lane : std::span(lanes).first(attributes.transports.num_entries)) {
    // UCX 1.13 ignores the question, if it is loaded in place of a later one.
    const std::string_view name = lane.transport_name == nullptr ? "" : lane.transport_name;
    if (name.starts_with("rc_") || name.starts_with("dc_")) {
      return Medium::kRdma;
    }
    all_tcp = all_tcp && (name == "tcp" || name.starts_with("cuda_"));
  }
  return all_tcp ? Medium::kTcp : Medium::kOther;
#else
  return Medium::kOther;
#endif
}

Status Worker::open(Reach reach, ucp_am_recv_callback_t on_arrival, void* owner) {
  const SignalsBlocked blocked;  // for the threads that UCX starts
  ErrorLog::install();
  const ErrorLog log(logged_);
  WEFT_TRY(open_context(reach));
  WEFT_TRY(open_worker());
  WEFT_TRY(read_address());
  WEFT_TRY(check(ucp_worker_get_efd(get(), &event_descriptor_), "ucp_worker_get_efd"));

  ucp_am_handler_param_t handler{};
  handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                       UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG;
  handler.id = kActiveMessageId;
  handler.flags = UCP_AM_FLAG_WHOLE_MSG;
  handler.cb = on_arrival;
  handler.arg = owner;
  WEFT_TRY(check(ucp_worker_set_am_recv_handler(get(), &handler), "ucp_worker_set_am_recv_handler"));
  if (!logged_.empty()) {
    report(concat("UCX: ", logged_));
  }
  return {};
}

ucs_status_t Worker::connect(std::string_view address, const ucp_err_handler_t& on_error,
                             ucp_ep_h& endpoint) {
  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = on_error;
  return ucp_ep_create(get(), &parameters, &endpoint);
}

Status Worker::open_context(Reach reach) {
  ucp_config_t* config = nullptr;
  WEFT_TRY(check(ucp_config_read(nullptr, nullptr, &config), "ucp_config_read"));
  const std::unique_ptr<ucp_config_t, decltype(&ucp_config_release)> owned(config, ucp_config_release);
  for (const Default& setting : defaults_for(reach, segments_)) {
    if (!set_by_user(setting.name)) {
      WEFT_TRY(
          check(ucp_config_modify(config, setting.name.c_str(), setting.value.c_str()), "ucp_config_modify"));
    }
  }

  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES;
  parameters.features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP;
  ucp_context_h context = nullptr;
  // The oldest version that Weft runs on. With the headers' own, an older UCX than the build's would warn.
  WEFT_TRY(check(ucp_init_version(1, 13, &parameters, config, &context), "ucp_init"));
  context_.reset(context);
  return {};
}

Status Worker::open_worker() {
  ucp_worker_params_t parameters{};
  parameters.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
  parameters.thread_mode = UCS_THREAD_MODE_SERIALIZED;
  ucp_worker_h worker = nullptr;
  WEFT_TRY(check(ucp_worker_create(context_.get(), &parameters, &worker), "ucp_worker_create"));
  worker_.reset(worker);
  return {};
}

Status Worker::read_address() {
  ucp_worker_attr_t attributes{};
  attributes.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS;
  WEFT_TRY(check(ucp_worker_query(get(), &attributes), "ucp_worker_query"));
  address_.assign(reinterpret_cast<const char*>(attributes.address), attributes.address_length);
  ucp_worker_release_address(get(), attributes.address);
  return {};
}

Status Worker::check(ucs_status_t status, const char* call) const {
  if (status == UCS_OK) {
    return {};
  }
  return error(Code::kSystem, "UCX could not start: ", call, ": ", explain(status, logged_));
}

}  // namespace weft::ucx
