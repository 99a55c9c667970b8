#pragma once

#include <ucp/api/ucp.h>

#include <optional>

#include "host/layout/view.h"

namespace weft::ucx {

// The UCP datatype of non-contiguous views. UCP has it pack into, and unpack from, the network's own
// segments, so there is no packed copy of the whole.
class ViewDatatype {
 public:
  // What a UCP call takes as its buffer and count.
  struct Data {
    void* buffer = nullptr;
    std::size_t count = 0;
  };

  ViewDatatype() = default;
  ViewDatatype(const ViewDatatype&) = delete;
  ViewDatatype& operator=(const ViewDatatype&) = delete;
  ~ViewDatatype();

  ucs_status_t create();
  // Adds the datatype to `parameters`. `view` stays in place until the operation ends.
  Data describe_as_packed(View& view, ucp_request_param_t& parameters) const;

 private:
  std::optional<ucp_datatype_t> datatype_;
};

}  // namespace weft::ucx
