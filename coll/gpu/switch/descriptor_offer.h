#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "host/shm/door.h"

namespace weft::coll::gpu {

// Hands a descriptor to the processes of this user that ask for it, for as long as it lives. A driver's
// descriptor cannot be opened again through /proc, so it has to pass through a socket.
class DescriptorOffer {
 public:
  struct Ticket {
    shm::DoorName door{};
    std::uint64_t id = 0;
  };

  static Result<std::unique_ptr<DescriptorOffer>> make(Descriptor file);
  // Blocks until the offering process answers or is gone.
  static Result<Descriptor> take(const Ticket& ticket);

  DescriptorOffer(const DescriptorOffer&) = delete;
  DescriptorOffer& operator=(const DescriptorOffer&) = delete;
  ~DescriptorOffer();

  Ticket ticket() const { return {door_.name(), id_}; }

 private:
  DescriptorOffer(shm::Door door, Descriptor file);
  void serve();

  shm::Door door_;
  std::uint64_t id_;
  std::atomic<bool> is_withdrawn_ = false;
  std::thread thread_;  // as the offering rank waits for the others in an exchange
};

}  // namespace weft::coll::gpu
