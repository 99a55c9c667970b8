#include "coll/fusion.h"
#include "runtime/api/execution.h"
#include "runtime/api/window_state.h"

namespace weft {
namespace detail {
namespace {

template <class Listed, class Block>
std::vector<Listed> without_ranks(std::span<const Block> blocks) {
  std::vector<Listed> listed;
  listed.reserve(blocks.size());
  for (const Block& block : blocks) {
    listed.push_back({Rank{0}, block});
  }
  return listed;
}

}  // namespace

PersistentCollective CollectiveAccess::make(PersistentState state) {
  return PersistentCollective(std::make_shared<PersistentState>(std::move(state)));
}

}  // namespace detail

using detail::Call;
using detail::CollectiveAccess;
using detail::without_ranks;

// ---- Descriptions

Collective Collective::barrier() {
  return Collective(Kind::kBarrier);
}

Collective Collective::broadcast(DestinationBytes data, Rank root) {
  return {Kind::kBroadcast, {nullptr, 0}, data, {}, root};
}

Collective Collective::gather(SourceBytes own, DestinationBytes for_all, Rank root) {
  return {Kind::kGather, own, for_all, {}, root};
}

Collective Collective::scatter(SourceBytes for_all, DestinationBytes own, Rank root) {
  return {Kind::kScatter, for_all, own, {}, root};
}

Collective Collective::allgather(SourceBytes own, DestinationBytes for_all) {
  return {Kind::kAllgather, own, for_all};
}

Collective Collective::alltoall(SourceBytes to_all, DestinationBytes from_all) {
  return {Kind::kAlltoall, to_all, from_all};
}

Collective Collective::gatherv(const Source& own, std::span<const Destination> by_rank, Rank root) {
  Collective call = alltoallv({&own, 1}, by_rank);
  call.kind_ = Kind::kGatherv;
  call.root_ = root;
  return call;
}

Collective Collective::scatterv(std::span<const Source> by_rank, const Destination& own, Rank root) {
  Collective call = alltoallv(by_rank, {&own, 1});
  call.kind_ = Kind::kScatterv;
  call.root_ = root;
  return call;
}

Collective Collective::allgatherv(const Source& own, std::span<const Destination> by_rank) {
  Collective call = alltoallv({&own, 1}, by_rank);
  call.kind_ = Kind::kAllgatherv;
  return call;
}

Collective Collective::alltoallv(std::span<const Source> to_each, std::span<const Destination> from_each) {
  Collective call(Kind::kAlltoallv);
  call.sources_ = without_ranks<Outgoing>(to_each);
  call.destinations_ = without_ranks<Incoming>(from_each);
  return call;
}

Collective Collective::neighbours(std::span<const Outgoing> outgoing, std::span<const Incoming> incoming) {
  Collective call(Kind::kNeighbours);
  call.sources_.assign(outgoing.begin(), outgoing.end());
  call.destinations_.assign(incoming.begin(), incoming.end());
  return call;
}

Collective Collective::with(Sync sync) const {
  Collective call = *this;
  call.sync_ = sync;
  return call;
}

Collective Collective::in(const UntypedWindow& of_input, const UntypedWindow& of_output) const {
  Collective call = *this;
  call.input_window_ = detail::WindowAccess::share(of_input);
  call.output_window_ = detail::WindowAccess::share(of_output);
  return call;
}

// ---- Running them

void Team::run(const Collective& collective) const {
  const Call call(state_->door(), "Team::run");
  call.check_may_block();
  call.check(state_->team().run(CollectiveAccess::check(call, *this, collective).call));
}

void Team::run_together(std::span<const Collective> collectives) const {
  const Call call(state_->door(), "Team::run_together");
  call.check_may_block();
  std::vector<detail::CheckedCollective> checked;
  std::vector<coll::Collective> calls;
  checked.reserve(collectives.size());
  calls.reserve(collectives.size());
  for (const Collective& collective : collectives) {
    calls.push_back(checked.emplace_back(CollectiveAccess::check(call, *this, collective)).call);
  }
  call.check(coll::run_together(state_->team(), calls));
}

void Team::start(const Collective& collective, Event& event) const {
  const Call call(state_->door(), "Team::start");
  call.check_may_block();
  detail::start_once(call, state_->team(), CollectiveAccess::check(call, *this, collective), event);
}

PersistentCollective Team::prepare(const Collective& collective) const {
  const Call call(state_->door(), "Team::prepare");
  call.check_may_block();
  detail::CheckedCollective checked = CollectiveAccess::check(call, *this, collective);
  return CollectiveAccess::make(
      {state_->door(), {detail::plan_persistent(state_->team(), std::move(checked))}});
}

void PersistentCollective::start(Event& event) const {
  const Call call(state_->door, "PersistentCollective::start");
  call.check_may_block();
  for (const auto& execution : state_->executions) {
    if (!execution->done()) {
      call.fail(Code::kMisuse, "its last run has not ended");
    }
    if (const auto& held = execution->checked().registration) {
      // These throw for a window that has been freed.
      held->input_window->engine(call.name());
      held->output_window->engine(call.name());
    }
  }
  for (const auto& execution : state_->executions) {
    execution->start_for(call.add_to(event));
  }
}

}  // namespace weft
