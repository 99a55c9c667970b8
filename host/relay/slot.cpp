#include "host/relay/slot.h"

#include <new>

#include "host/layout/pack.h"
#include "host/memory/memory_space.h"

namespace weft::relay {
namespace {

class HeapSlot final : public Lease {
 public:
  HeapSlot(std::byte* data, std::size_t size_bytes) : Lease(Buffer{data, size_bytes}), storage_(data) {}

 private:
  std::unique_ptr<std::byte[]> storage_;
};

}  // namespace

Sharing* sharing_of(const View& view) {
  return view.on_host() ? nullptr : view.space->sharing();
}

std::size_t piece_bytes_for(const View& view) {
  const Sharing* sharing = sharing_of(view);
  return sharing != nullptr ? sharing->slot_bytes() : kMiB;
}

LeasePtr take_slot(Lane& lane, Peer peer, const View& view, std::size_t size_bytes) {
  Sharing* sharing = sharing_of(view);
  if (sharing != nullptr && size_bytes <= sharing->slot_bytes()) {
    for (const Sharing::Place place : {Sharing::Place::kDepot, Sharing::Place::kHost}) {
      LeasePtr slot = sharing->take_slot(place, first_byte(view));
      if (slot != nullptr && lane.carries(peer, slot->buffer())) {
        return slot;
      }
    }
  }
  auto* data = new (std::nothrow) std::byte[size_bytes];
  return data == nullptr ? nullptr : std::make_unique<HeapSlot>(data, size_bytes);
}

Status no_slot(std::size_t size_bytes) {
  return error(Code::kOutOfResources, "there is no host memory to stage ", size_bytes, " bytes");
}

}  // namespace weft::relay
