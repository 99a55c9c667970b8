// An endpoint is made in all-gathers, each of which also spreads a failure to all ranks:
//
//   1. every rank's options, and the handle of its zeroed signals and scratch
//   2. that every rank has mapped its neighbours' and made a trial write to each
//   3. whose writes have arrived
//   4. that every rank's proxy is ready for requests
//
// The second and the third are left out where nothing is to be mapped.

#include <algorithm>

#include "device/endpoint/gpu_side.h"
#include "host/proxy/member.h"
#include "runtime/kernels/agreement.h"
#include "runtime/kernels/endpoint.h"
#include "runtime/kernels/support.h"

namespace weft::runtime {
namespace {

using device::endpoint::Trials;
using device::endpoint::Way;

constexpr std::uint32_t kMostSignals = 1 << 20;

}  // namespace

struct KernelEndpoint::Wish {
  std::uint32_t signal_count = 0;
  bool has_gpu = false;
  device::endpoint::Card card;
};

Status KernelEndpoint::check(const Options& options) {
  WEFT_TRY(options.objection);
  if (options.version != device::abi::kVersion) {
    return error(Code::kMismatch, "the program was built with version ", options.version,
                 " of the in-kernel API, but this library has version ", device::abi::kVersion,
                 "; build it again with this library's headers");
  }
  if (options.signal_count > kMostSignals) {
    return error(Code::kInvalidArgument, options.signal_count, " signals are more than the limit of ",
                 kMostSignals);
  }
  if (options.time_limit.count() < 0) {
    return error(Code::kInvalidArgument, "the time limit is ", options.time_limit.count(),
                 " ns, but must be 0 or more");
  }
  return {};
}

KernelEndpoint::KernelEndpoint(KernelSupport& support, std::shared_ptr<const Group> group, ContextId context)
    : support_(support),
      group_(std::move(group)),
      channel_{group_.get(), group_->rank_of(PeerTable::self()).value(),
               derive(context, hash_text("kernels"))} {}

Result<std::shared_ptr<KernelEndpoint>> KernelEndpoint::create(KernelSupport& support,
                                                               std::shared_ptr<const Group> group,
                                                               ContextId context, const Options& options) {
  std::shared_ptr<KernelEndpoint> endpoint(new KernelEndpoint(support, std::move(group), context));
  WEFT_TRY(endpoint->set_up(options));
  endpoint->is_open_ = true;
  support.add(endpoint);
  return endpoint;
}

Status KernelEndpoint::set_up(const Options& options) {
  support_.proxy();  // another rank's may write to it even if this one never joins
  signal_count_ = options.signal_count;
  const std::vector<int> neighbours = find_neighbours();
  has_neighbours_ = neighbours.size() > 1;
  const Status opened = open_gpu(options);
  Wish mine{.signal_count = signal_count_, .has_gpu = gpu_ != nullptr};
  if (gpu_ != nullptr && has_neighbours_) {
    mine.card = gpu_->card();
  }

  Agreement agreement(support_.messenger_, channel_);
  Result<std::vector<Wish>> wishes = agreement.exchange(mine, opened);
  WEFT_TRY(wishes.status());
  for (const Wish& wish : *wishes) {
    if (wish.signal_count != signal_count_) {
      return error(Code::kMismatch, "rank ", rank(), " asks for ", signal_count_, " signals, but rank ",
                   has_gpu_.size(), " for ", wish.signal_count);
    }
    has_gpu_.push_back(wish.has_gpu);
  }
  Result<std::vector<Way>> ways = try_ways(agreement, *wishes, neighbours);
  WEFT_TRY(ways.status());
  return agreement.meet(join(*ways));
}

Status KernelEndpoint::open_gpu(const Options& options) {
  WEFT_TRY(check(options));
  auto opened = support_.open_gpu({rank(), channel_.size(), signal_count_, options.time_limit});
  WEFT_TRY(opened.status());
  gpu_ = std::move(*opened);
  return options.needs_context && gpu_ == nullptr ? support_.lack_of_gpu() : Status();
}

// The ranks, this one among them, that may map each other. They all find the same.
std::vector<int> KernelEndpoint::find_neighbours() const {
  std::vector<int> ranks;
  if (support_.settings_.gpu_direct == 0 || support_.windows_.neighbourhood() == nullptr) {
    return ranks;
  }
  for (int other = 0; other < channel_.size() && ranks.size() < device::endpoint::kMostNeighbours; ++other) {
    if (other == rank() || lane().peers()[(*group_)[other]].node == lane().card().node) {
      ranks.push_back(other);
    }
  }
  return std::ranges::binary_search(ranks, rank()) ? ranks : std::vector<int>();
}

Result<std::vector<Way>> KernelEndpoint::try_ways(Agreement& agreement, const std::vector<Wish>& wishes,
                                                  const std::vector<int>& neighbours) {
  std::vector<Way> ways;
  ways.reserve(wishes.size());
  for (const Wish& wish : wishes) {
    ways.push_back({.has_gpu = wish.has_gpu});
  }
  if (std::ranges::none_of(wishes, [](const Wish& wish) { return wish.card.block.has_value(); })) {
    return ways;
  }
  std::vector<device::endpoint::Neighbour> others;
  for (const int other : neighbours) {
    if (other != rank()) {
      others.push_back({other, (*group_)[other], wishes[static_cast<std::size_t>(other)].card});
    }
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(neighbours, rank()) - neighbours.begin());
  const bool takes_part = gpu_ != nullptr && has_neighbours_;
  WEFT_TRY(agreement.meet(takes_part ? gpu_->write_trials(others, place) : Status()));

  Result<Trials> arrived = takes_part ? gpu_->read_trials() : Trials();
  Result<std::vector<Trials>> all = agreement.exchange(arrived.ok() ? *arrived : Trials(), arrived.status());
  WEFT_TRY(all.status());
  for (const device::endpoint::Neighbour& other : others) {
    const auto index = static_cast<std::size_t>(other.rank);
    ways[index].passed_trial = (*all)[index][place];
  }
  return ways;
}

Status KernelEndpoint::join(const std::vector<Way>& ways) {
  if (gpu_ != nullptr) {
    WEFT_TRY(gpu_->connect(ways));
  }
  const std::span<const Peer> peers = group_->members();
  auto joined = support_.proxy().join({.context = channel_.context,
                                       .rank = rank(),
                                       .peers = {peers.begin(), peers.end()},
                                       .gpu = gpu_.get()});
  WEFT_TRY(joined.status());
  member_ = std::move(*joined);
  if (gpu_ != nullptr) {
    member_->add_window(0, {.memory = gpu_->scratch().data(), .size_bytes = gpu_->scratch().size()});
  }
  return {};
}

}  // namespace weft::runtime
