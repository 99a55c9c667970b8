#pragma once

#include "host/engine/lane.h"
#include "host/layout/cursor.h"
#include "host/memory/sharing.h"

namespace weft::relay {

// Null for the host, and for a space that shares nothing.
Sharing* sharing_of(const View& view);

// The largest piece that the slots for this view hold.
std::size_t piece_bytes_for(const View& view);

// Room for a piece of `view` that the transport to `peer` takes: on the device if it can. This never waits
// for a slot, which could deadlock, but falls back on the heap. Null only if that fails too.
LeasePtr take_slot(Lane& lane, Peer peer, const View& view, std::size_t size_bytes);
Status no_slot(std::size_t size_bytes);

}  // namespace weft::relay
