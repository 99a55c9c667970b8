#include "ucx_backend/view_datatype.h"

#include <algorithm>

#include "host/layout/pack.h"

namespace weft::ucx {
namespace {

// Packing can start at any offset, so the view is all the state that there is.
const View& view_in(void* state) {
  return *static_cast<const View*>(state);
}

void* start_pack(void* /*context*/, const void* view, std::size_t /*count*/) {
  return const_cast<void*>(view);
}

void* start_unpack(void* /*context*/, void* view, std::size_t /*count*/) {
  return view;
}

std::size_t packed_size(void* state) {
  return view_in(state).size;
}

std::size_t pack_piece(void* state, std::size_t offset, void* to, std::size_t most_bytes) {
  const View& view = view_in(state);
  const std::size_t size_bytes = std::min(most_bytes, view.size - offset);
  pack(view, offset, {static_cast<std::byte*>(to), size_bytes});
  return size_bytes;
}

ucs_status_t unpack_piece(void* state, std::size_t offset, const void* from, std::size_t size_bytes) {
  unpack(view_in(state), offset, Buffer::host(from, size_bytes).bytes());
  return UCS_OK;
}

void finish(void* /*state*/) {}

}  // namespace

ViewDatatype::~ViewDatatype() {
  if (datatype_) {
    ucp_dt_destroy(*datatype_);
  }
}

ucs_status_t ViewDatatype::create() {
  const ucp_generic_dt_ops_t functions{start_pack, start_unpack, packed_size,
                                       pack_piece, unpack_piece, finish};
  ucp_datatype_t datatype = 0;
  const ucs_status_t status = ucp_dt_create_generic(&functions, nullptr, &datatype);
  if (status == UCS_OK) {
    datatype_ = datatype;
  }
  return status;
}

ViewDatatype::Data ViewDatatype::describe_as_packed(View& view, ucp_request_param_t& parameters) const {
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
  parameters.datatype = *datatype_;
  return {&view, 1};
}

}  // namespace weft::ucx
