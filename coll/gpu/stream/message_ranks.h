#pragma once

#include <memory>

#include "coll/resident.h"
#include "host/messaging/setup_collectives.h"

namespace weft::coll::gpu {

// Processes that set something up by messages. It needs no team.
class MessageRanks final : public NodeRanks {
 public:
  // This process is a member of `group`, and nothing else uses the context.
  MessageRanks(Messenger& messenger, std::shared_ptr<const Group> group, ContextId context)
      : messenger_(messenger),
        group_(std::move(group)),
        channel_{group_.get(), group_->rank_of(PeerTable::self()).value(), context} {}

  const Group& group() const { return *group_; }
  int rank() const override { return channel_.rank; }
  int size() const override { return channel_.size(); }

  Status exchange(Bytes mine, std::span<std::byte> all) override {
    return setup_allgather(messenger_, channel_, 0, mine, all);
  }
  // The set-up's work on the GPU waits for no other rank, and rings no doorbell.
  Status wait_until(FunctionRef<bool()> done) override {
    while (!done()) {
      messenger_.lane().progress_politely();
    }
    return {};
  }

 private:
  Messenger& messenger_;
  std::shared_ptr<const Group> group_;
  Channel channel_;
};

}  // namespace weft::coll::gpu
