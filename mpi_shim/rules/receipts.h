#pragma once

#include "host/messaging/requests.h"
#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

constexpr Receipt kFromProcNull{.source = symbol::kProcNull};
constexpr Receipt kOfInactiveRequest{.error = ErrorClass::kSuccess};

// Field by field: copying a whole Receipt that was just built would stall on store forwarding. A receive that
// failed or was cancelled before it matched holds wildcards.
inline void fill(Receipt& receipt, const Arrival& arrival) {
  receipt.source = arrival.source == kAnySource ? symbol::kAnySource : arrival.source;
  receipt.tag = arrival.tag == kAnyTag ? symbol::kAnyTag : arrival.tag;
  receipt.size_bytes = arrival.size_bytes;
}

inline void fill(Receipt& receipt, const ReceiveRequest& request) {
  fill(receipt, request.arrival());
  receipt.cancelled = request.cancelled();
}

}  // namespace weft::mpi
