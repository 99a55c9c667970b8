#pragma once

#include <future>
#include <list>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "coll/nccl/communicator.h"
#include "host/peers/peer.h"
#include "host/settings/settings.h"

namespace weft::coll::nccl {

// What the teams of a process share: the library, and their communicators' threads. The calls that give a
// result may block, and so are made without the lane's lock.
class Service {
 public:
  explicit Service(const Settings& settings) : path_(settings.nccl) {}
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  // Ends all communicators, and gives NCCL a few seconds for that.
  ~Service();

  // The code is kUnsupported if there is simply none to use.
  Result<Library> library();
  // It joins the other ranks in the background. Retired ones of the same processes are destroyed first: that
  // needs them all, and invalidates a capture just as a set-up does.
  Result<std::shared_ptr<Communicator>> start(const Communicator::Seat& seat, std::span<const Peer> members,
                                              const device::Context& context);
  // For barriers. Its value means nothing.
  Result<std::byte*> spare_byte(const device::Context& context);
  // Says why NCCL is not used, once for each cause.
  void explain_once(const Status& obstacle);

 private:
  struct Attended {
    std::shared_ptr<Communicator> communicator;
    std::vector<Peer> members;  // sorted
    std::future<void> end;
    std::thread thread;
  };
  struct Spare {
    const device::Context* context = nullptr;
    device::Owned<CUdeviceptr> memory;
  };

  void destroy_retired(const std::vector<Peer>& present);

  std::string path_;
  std::set<std::string> explained_;  // under the lane's lock
  std::mutex mutex_;
  std::optional<Result<Library>> library_;
  std::list<Attended> attended_;
  std::list<Spare> spares_;
};

}  // namespace weft::coll::nccl
