#pragma once

#include <memory>

#include "coll/node/board.h"
#include "coll/team.h"

namespace weft::coll {

// Barrier, broadcast and allreduce of a team within one node, straight through shared memory.
class NodeCollectives final : private NodeRanks {
 public:
  // Collective. Gives null, on every rank, if one of them cannot have the memory.
  static Result<std::unique_ptr<NodeCollectives>> set_up(TeamResources& resources, const Channel& channel,
                                                         int tag);

  NodeCollectives(TeamResources& resources, const Channel& channel, shm::Segment segment);
  ~NodeCollectives();

  // A failure is final: the team's other ranks get it too, and the caller must not come back.
  Status run(const Collective& call, std::string_view& path);
  // Collective, for a broadcast. It fails as run() does.
  Result<bool> root_is_off_host(const Collective& call);
  void publish_failure(const Status& failure) { board_.publish_failure(failure); }

 private:
  Status run_on_host(const Collective& call);
  Status run_off_host(const Collective& call);
  Status empty_round();
  Status broadcast(const Buffer& data, int root);

  int rank() const override { return board_.rank(); }
  int size() const override { return board_.size(); }
  Status exchange(Bytes mine, std::span<std::byte> all) override;
  Status wait_until(FunctionRef<bool()> done) override { return board_.wait_until(done); }

  TeamResources& resources_;
  Board board_;
  std::string_view path_;
  std::unique_ptr<ResidentCollectives> resident_;
};

}  // namespace weft::coll
