#pragma once

#include "host/proxy/order_ring.h"
#include "host/rma/control.h"

// What the proxy's CPU does to a region in host memory, which a kernel may be looking at.
namespace weft::proxy {

// An aligned value of up to 8 bytes is stored or loaded in one piece.
void write_to_host(std::byte* address, Bytes data);
void read_from_host(std::byte* address, std::span<std::byte> result);

// `previous` is null if it is not wanted.
void update_on_host(rma::Control& control, std::byte* address, const OrderRing::Atomic& atomic,
                    std::byte* previous);

}  // namespace weft::proxy
