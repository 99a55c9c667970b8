#pragma once

#include <ucp/api/ucp.h>

#include "host/memory/buffer.h"

namespace weft::ucx {

// Memory that is registered with UCX while this object lives.
class Registration {
 public:
  explicit Registration(ucp_context_h context) : context_(context) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

  ~Registration() {
    if (handle_ != nullptr) {
      ucp_mem_unmap(context_, handle_);
    }
  }

  // Once only. UCX finds out for itself what memory off the host is.
  ucs_status_t map(const Buffer& memory) {
    ucp_mem_map_params_t parameters{};
    parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
    parameters.address = memory.data;
    parameters.length = memory.size;
    if (memory.on_host()) {
      parameters.field_mask |= UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
      parameters.memory_type = UCS_MEMORY_TYPE_HOST;
    }
    ucp_mem_h handle = nullptr;
    const ucs_status_t status = ucp_mem_map(context_, &parameters, &handle);
    handle_ = status == UCS_OK ? handle : nullptr;
    return status;
  }

  ucp_mem_h get() const { return handle_; }

  ucs_memory_type_t memory_type() const {
    ucp_mem_attr_t attributes{};
    attributes.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE;
    return ucp_mem_query(handle_, &attributes) == UCS_OK ? attributes.mem_type : UCS_MEMORY_TYPE_UNKNOWN;
  }

 private:
  ucp_context_h context_;
  ucp_mem_h handle_ = nullptr;
};

}  // namespace weft::ucx
