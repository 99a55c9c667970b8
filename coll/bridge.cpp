// A collective across a bridge is a relay of ordinary ones. A side's leader is its rank 0.
//
//   step        among                    broadcast    reduce, gather      allreduce, allgather
//   collect     a side                                to its leader       to its leader
//   cross       one of each side                      leader to root      first leader to second
//   cross back  the leaders                                               second leader to first
//   spread      a side                   with root                        from its leader

#include "coll/bridge.h"

#include <algorithm>
#include <unordered_set>

#include "coll/schedule/schedule_run.h"

namespace weft::coll {
namespace {

using Kind = Collective::Kind;

// Each has its own tag within a call.
enum RelayStep : std::uint32_t { kCollect, kCross, kCrossBack, kSpread, kRelaySteps };

std::shared_ptr<const Group> group_of(std::span<const Peer> members) {
  return std::make_shared<const Group>(std::vector(members.begin(), members.end()));
}

std::shared_ptr<const Group> pair_of(Peer first, Peer second) {
  return std::make_shared<const Group>(std::vector{first, second});
}

Collective broadcast_of(const Buffer& data, int root = 0) {
  return {.kind = Kind::kBroadcast, .output = data, .root = root};
}

}  // namespace

// Runs its legs in turn. Every leg runs even after a failure, and so passes it on.
class Bridge::Relay final : public Request, private Task {
 public:
  Relay(Messenger& messenger, ContextId context, std::uint32_t call_number, Kind kind)
      : lane_(messenger.lane()),
        channel_{.context = context},
        call_number_(call_number),
        kind_(kind),
        run_(messenger, channel_) {}

  void add(RelayStep step, std::shared_ptr<const Group> group, const Collective& call) {
    legs_.push_back({step, std::move(group), call});
  }

  Buffer make_scratch(std::size_t size_bytes) {
    scratch_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
    return Buffer::host(scratch_.get(), size_bytes);
  }

  void start() {
    lane_.tasks().push_back(*this);
    start_next_leg({});
    advance();
  }

  std::string describe() const override {
    return concat(name_of(kind_), " between two groups, at its ", run_.describe());
  }

 private:
  struct Leg {
    RelayStep step;
    std::shared_ptr<const Group> group;
    Collective call;
  };

  void start_next_leg(const Status& so_far) {
    const Leg& leg = legs_[next_leg_++];
    channel_.group = leg.group.get();
    channel_.rank = leg.group->rank_of(PeerTable::self()).value();
    const std::uint32_t tag = (call_number_ * kRelaySteps + leg.step) & std::numeric_limits<int>::max();
    run_.start(leg.call, static_cast<int>(tag), so_far);
  }

  bool advance() override {
    const bool happened = run_.done();
    while (run_.done() && next_leg_ < legs_.size()) {
      start_next_leg(Status(run_.status()));
    }
    if (run_.done()) {
      unlink();
      complete(run_.status());
    }
    return happened;
  }

  Lane& lane_;
  Channel channel_;
  std::uint32_t call_number_;
  Kind kind_;
  std::vector<Leg> legs_;
  std::size_t next_leg_ = 0;
  std::unique_ptr<std::byte[]> scratch_;
  ScheduleRun run_;
};

Bridge::Bridge(std::unique_ptr<Team> whole, int first_size)
    : whole_(std::move(whole)), first_size_(first_size) {
  const std::span<const Peer> members = whole_->group()->members();
  const std::span<const Peer> first = members.first(static_cast<std::size_t>(first_size));
  const std::span<const Peer> second = members.subspan(first.size());
  local_ = whole_->subteam(group_of(is_first() ? first : second));
  remote_ = group_of(is_first() ? second : first);
  // One context serves both directions, since a process receives only from the other side.
  channel_ = {remote_.get(), local_->rank(), whole_->channel().context};
}

std::unique_ptr<Request> Bridge::start(const Collective& call) {
  if (call.kind == Kind::kBarrier) {
    return whole_->start(call);
  }
  const std::uint32_t call_number = calls_++;
  if (call.root == kAnotherOfThisSide) {
    return nullptr;
  }
  auto relay = std::make_unique<Relay>(whole_->resources().messenger,
                                       derive(channel_.context, hash_text("relay")), call_number, call.kind);
  if (call.kind == Kind::kBroadcast) {
    plan_broadcast(*relay, call);
  } else if (call.kind == Kind::kReduce || call.kind == Kind::kGather) {
    plan_to_root(*relay, call);
  } else {
    plan_to_all(*relay, call);
  }
  relay->start();
  return relay;
}

void Bridge::plan_broadcast(Relay& relay, const Collective& call) const {
  const bool is_root = call.root == kThisProcess;
  const Group root({is_root ? PeerTable::self() : (*remote_)[call.root]});
  relay.add(kSpread, std::make_shared<const Group>(root.merged_with(is_root ? *remote_ : *local_->group())),
            broadcast_of(call.output));
}

// Gives where the leader will have this side's result.
Buffer Bridge::plan_collection(Relay& relay, const Collective& call) const {
  const bool reduces = call.kind == Kind::kReduce || call.kind == Kind::kAllreduce;
  const std::size_t size_bytes = call.input.size * static_cast<std::size_t>(reduces ? 1 : local_->size());
  Collective within = call;
  within.kind = reduces ? Kind::kReduce : Kind::kGather;
  within.root = 0;
  within.output = local_->rank() == 0 ? relay.make_scratch(size_bytes) : Buffer();
  relay.add(kCollect, local_->group(), within);
  return within.output;
}

void Bridge::plan_to_root(Relay& relay, const Collective& call) const {
  if (call.root == kThisProcess) {
    relay.add(kCross, pair_of((*remote_)[0], PeerTable::self()), broadcast_of(call.output));
    return;
  }
  const Buffer result = plan_collection(relay, call);
  if (local_->rank() == 0) {
    relay.add(kCross, pair_of(PeerTable::self(), (*remote_)[call.root]), broadcast_of(result));
  }
}

void Bridge::plan_to_all(Relay& relay, const Collective& call) const {
  const Buffer result = plan_collection(relay, call);
  if (local_->rank() == 0) {
    const auto leaders = pair_of((*whole_->group())[0], (*whole_->group())[first_size_]);
    relay.add(kCross, leaders, broadcast_of(is_first() ? result : call.output, 0));
    relay.add(kCrossBack, leaders, broadcast_of(is_first() ? call.output : result, 1));
  }
  relay.add(kSpread, local_->group(), broadcast_of(call.output));
}

std::unique_ptr<Bridge> Bridge::duplicate() {
  return std::make_unique<Bridge>(whole_->duplicate(), first_size_);
}

Result<std::unique_ptr<Bridge>> Bridge::split(std::optional<std::int64_t> colour, int key) {
  Result<std::unique_ptr<Team>> mixed = whole_->split(colour, key);
  WEFT_TRY(mixed.status());
  if (*mixed == nullptr) {
    return std::unique_ptr<Bridge>();
  }
  const auto first = whole_->group()->members().first(static_cast<std::size_t>(first_size_));
  const std::unordered_set<Peer> on_first_side(first.begin(), first.end());
  std::vector<Peer> members((*mixed)->group()->members().begin(), (*mixed)->group()->members().end());
  const auto border = std::stable_partition(members.begin(), members.end(),
                                            [&](Peer member) { return on_first_side.contains(member); });
  if (border == members.begin() || border == members.end()) {
    return std::unique_ptr<Bridge>();
  }
  return std::make_unique<Bridge>((*mixed)->subteam(group_of(members)),
                                  static_cast<int>(border - members.begin()));
}

Result<std::unique_ptr<Team>> Bridge::merge(bool comes_last) {
  return whole_->split(0, comes_last ? 1 : 0);
}

}  // namespace weft::coll
