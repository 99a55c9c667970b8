#include "coll/gpu/switch/descriptor_offer.h"

#include <poll.h>

#include "host/base/system.h"
#include "host/base/thread.h"

namespace weft::coll::gpu {

DescriptorOffer::DescriptorOffer(shm::Door door, Descriptor file)
    : door_(std::move(door)), id_(random_bits()) {
  door_.offer(id_, std::move(file));
}

Result<std::unique_ptr<DescriptorOffer>> DescriptorOffer::make(Descriptor file) {
  Result<shm::Door> door = shm::Door::open();
  WEFT_TRY(door.status());
  std::unique_ptr<DescriptorOffer> offer(new DescriptorOffer(std::move(*door), std::move(file)));
  Result<std::thread> thread = start_thread("weft offer", [self = offer.get()] { self->serve(); });
  WEFT_TRY(thread.status());
  offer->thread_ = std::move(*thread);
  return offer;
}

Result<Descriptor> DescriptorOffer::take(const Ticket& ticket) {
  Result<shm::Door> door = shm::Door::open();
  WEFT_TRY(door.status());
  return door->fetch(ticket.door, Descriptor(), ticket.id);
}

DescriptorOffer::~DescriptorOffer() {
  if (thread_.joinable()) {
    is_withdrawn_.store(true, std::memory_order_relaxed);
    door_.ring(door_.name());
    thread_.join();
  }
}

void DescriptorOffer::serve() {
  constexpr int kLongestSleepMilliseconds = 100;  // a ring can get lost
  while (!is_withdrawn_.load(std::memory_order_relaxed)) {
    pollfd request{door_.descriptor(), POLLIN};
    poll(&request, 1, kLongestSleepMilliseconds);
    door_.answer();
  }
}

}  // namespace weft::coll::gpu
