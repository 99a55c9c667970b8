#pragma once

#include "coll/nccl/service.h"
#include "coll/team.h"

namespace weft::coll::nccl {

// A team's communicator of NCCL's, with what the host knows of its ranks. The team and its queued calls share
// it, under the lane's lock.
class Link {
 public:
  struct Parts {
    std::shared_ptr<Service> service;
    std::unique_ptr<Team> team;  // for the messages about NCCL
    const device::Context* context = nullptr;
    std::shared_ptr<Communicator> communicator;
    Abilities abilities;
    std::byte* spare_byte = nullptr;
  };

  explicit Link(Parts parts);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { communicator().retire(); }

  Team& team() const { return *parts_.team; }
  const device::Context& context() const { return *parts_.context; }
  Communicator& communicator() const { return *parts_.communicator; }
  const Abilities& abilities() const { return parts_.abilities; }
  std::vector<Step> steps_for(const Collective& call) const {
    return translate(call, team().rank(), parts_.abilities, parts_.spare_byte);
  }

  // For a call that has yet to end. NCCL would wait for ever for a rank that has died or given up, so this
  // fails the communicator then, and tells the others of a failure that only this rank has seen.
  void watch_ranks();
  // Of the first rank that has finalized, or success.
  Status find_finalized() const;

  // Collective. Whether no block of any rank is on the host, has gaps, or has another size than the block at
  // its other end.
  Result<bool> blocks_suit_nccl(const Collective& call, bool own_are_on_gpu);

 private:
  Lane& lane() const { return team().resources().messenger.lane(); }
  Status take_alarm();

  Parts parts_;
  bool others_know_ = false;
};

}  // namespace weft::coll::nccl
