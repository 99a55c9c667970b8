#include "coll/nccl/link.h"

#include "coll/nccl/set_up.h"

namespace weft::coll::nccl {
namespace {

constexpr int kAlarmTag = kSetUpTag + 1;

Buffer buffer_of(const std::uint64_t& word) {
  return Buffer::host(&word, sizeof(word));
}

}  // namespace

Link::Link(Parts parts) : parts_(std::move(parts)) {
  for (const Peer member : team().group()->members()) {
    lane().watch(member);
  }
}

void Link::watch_ranks() {
  if (others_know_) {
    return;
  }
  if (communicator().has_failed()) {
    const Status failure = communicator().failure().within(concat("rank ", team().rank()));
    for (int rank = 0; rank < team().size(); ++rank) {
      if (rank != team().rank()) {
        team().resources().messenger.send_failure(team().channel(), rank, kAlarmTag, failure);
      }
    }
    others_know_ = true;
    return;
  }
  Status failure = take_alarm();
  for (int rank = 0; lane().saw_departure() && failure.ok() && rank < team().size(); ++rank) {
    failure = lane().peers().death((*team().group())[rank]);
  }
  others_know_ = !failure.ok();
  communicator().fail(failure);
}

// An alarm has no payload, so its receive ends at once.
Status Link::take_alarm() {
  Messenger& messenger = team().resources().messenger;
  KeptMessage* const alarm = messenger.claim(team().channel(), kAnySource, kAlarmTag);
  if (alarm == nullptr) {
    return {};
  }
  ReceiveRequest request;
  messenger.receive(team().channel(), *alarm, {}, request);
  return request.status();
}

Status Link::find_finalized() const {
  for (int rank = 0; lane().saw_departure() && rank < team().size(); ++rank) {
    WEFT_TRY(lane().peers().departure((*team().group())[rank]));
  }
  return {};
}

Result<bool> Link::blocks_suit_nccl(const Collective& call, bool own_are_on_gpu) {
  const Transfers transfers = Transfers::of(call, team().rank(), team().size());
  std::vector<std::uint64_t> arriving_bytes(transfers.received.size());
  Blocks sizes;
  for (const auto& [rank, view] : transfers.sent) {
    sizes.destinations.push_back(rank);
    sizes.add_input(buffer_of(view.size));
  }
  for (std::size_t index = 0; index < arriving_bytes.size(); ++index) {
    sizes.sources.push_back(transfers.received[index].rank);
    sizes.add_output(buffer_of(arriving_bytes[index]));
  }
  const Status exchanged =
      team().run_by_messages({.kind = Collective::Kind::kNeighbours, .blocks = &sizes}, {});

  const auto size_of = [](const Transfers::Block& block) { return block.view.size; };
  const bool suits = own_are_on_gpu && call.all_data([](const View& view) { return view.is_contiguous(); }) &&
                     std::ranges::equal(transfers.received, arriving_bytes, {}, size_of);
  std::uint64_t all_suit = suits ? 1 : 0;
  WEFT_TRY(team().run_by_messages({Collective::Kind::kAllreduce,
                                   buffer_of(all_suit),
                                   buffer_of(all_suit),
                                   0,
                                   {{ElementType::kUint64, Operator::kMin}}},
                                  exchanged));
  return all_suit != 0;
}

}  // namespace weft::coll::nccl
