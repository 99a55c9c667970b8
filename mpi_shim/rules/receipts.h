#pragma once

#include "host/messaging/requests.h"
#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

constexpr Receipt kFromProcNull{.source = symbol::kProcNull};

// A receive that failed or was cancelled before it matched may hold wildcards.
inline Receipt receipt_of(const Arrival& arrival) {
  return {arrival.source == kAnySource ? symbol::kAnySource : arrival.source,
          arrival.tag == kAnyTag ? symbol::kAnyTag : arrival.tag, arrival.size_bytes};
}

inline Receipt receipt_of(const ReceiveRequest& request) {
  return request.cancelled() ? Receipt{.cancelled = true} : receipt_of(request.arrival());
}

}  // namespace weft::mpi
