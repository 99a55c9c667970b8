#include "coll/gpu/stream/node_kernels.h"

#include <algorithm>
#include <numeric>

#include "coll/gpu/arrangement.h"

namespace weft::coll::gpu {
namespace {

const device::Context* context_at(const Venue& venue) {
  return &venue.context();
}

}  // namespace

NodeKernels::NodeKernels(std::shared_ptr<Commons> commons, MessageRanks processes,
                         std::span<const Venue> venues, std::vector<int> counts) {
  std::vector<const device::Context*> contexts(venues.size());
  std::ranges::transform(venues, contexts.begin(), context_at);
  link_ = std::make_shared<StreamLink>(std::move(commons), std::move(processes), contexts, std::move(counts));
}

Status NodeKernels::open() {
  WEFT_TRY(link_->connection.open(Connection::Use::kStreams));
  if (connection().refusal().empty()) {
    for (const Peer peer : link_->processes.group().members()) {
      link_->commons->lane().watch(peer);
    }
  }
  return {};
}

Status NodeKernels::check_venues(std::span<const Venue> venues) const {
  for (std::size_t image = 0; image < venues.size(); ++image) {
    const device::Context& first = connection().context_of(image);
    if (&first != &venues[image].context()) {
      return error(Code::kMisuse, "the team's stream-ordered collectives are set up on GPU ", first.ordinal(),
                   ", but this stream is in another context, of GPU ", venues[image].context().ordinal(),
                   "; use a new team, such as a duplicate");
    }
  }
  return {};
}

Result<std::string_view> NodeKernels::enqueue(std::span<const Collective> images,
                                              std::span<const Venue> venues) {
  const int ranks = std::accumulate(link_->counts.begin(), link_->counts.end(), 0);
  std::size_t largest_bytes = 0;
  for (const Collective& image : images) {
    largest_bytes = std::max(largest_bytes, largest_part_bytes(image, ranks));
  }
  const Collective& call = images.front();
  if (call.kind == Collective::Kind::kAlltoallv && link_->processes.size() > 1) {
    largest_bytes = kUnknownBytes;
  }
  Result<std::vector<Launch>> launches = link_->connection.prepare(images, largest_bytes);
  WEFT_TRY(launches.status());

  const std::string_view path = path_name(launches->front().plan.algorithm);
  for (Launch& launch : *launches) {
    const Venue& venue = *std::ranges::find(venues, launch.context, context_at);
    const bool is_first = &launch == &launches->front();
    const auto kernel = std::make_shared<CollectiveKernel>(link_, std::move(launch), name_of(call.kind));
    if (call.registered != nullptr && venue.is_captured()) {
      CollectiveKernel::end_with_windows(kernel, *call.registered);
    }
    if (Status launched = link_->commons->scheduler().launch_at(venue, kernel); !launched.ok()) {
      if (!is_first) {
        // The kernels on this process's other GPUs would wait for this one.
        link_->commons->scheduler().unlocked([&] { link_->connection.shut(); });
      }
      return launched;
    }
  }
  link_->connection.count_call();
  return path;
}

Result<std::string_view> NodeKernels::enqueue_bundle(std::span<const Collective* const> calls,
                                                     const Venue& venue) {
  const auto kernel = std::make_shared<CollectiveKernel>(link_, link_->connection.prepare_bundle(calls),
                                                         name_of(calls.front()->kind));
  WEFT_TRY(launch(kernel, venue));
  return kernel->path();
}

Result<std::shared_ptr<CollectiveKernel>> NodeKernels::prepare(const Collective& call,
                                                               std::size_t largest_bytes,
                                                               std::string_view description) {
  Result<std::vector<Launch>> launches = link_->connection.prepare({&call, 1}, largest_bytes);
  WEFT_TRY(launches.status());
  return std::make_shared<CollectiveKernel>(link_, std::move(launches->front()), description);
}

Status NodeKernels::launch(const std::shared_ptr<CollectiveKernel>& kernel, const Venue& venue) {
  WEFT_TRY(link_->commons->scheduler().launch_at(venue, kernel));
  link_->connection.count_call();
  return {};
}

}  // namespace weft::coll::gpu
