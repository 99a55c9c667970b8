#include "host/rma/core.h"
#include "host/rma/waiting.h"
#include "host/rma/window.h"

namespace weft::rma {

bool Window::find_network(const Buffer& sample) {
  Lane& lane = core_.lane();
  std::vector<std::pair<int, std::uint64_t>> asked;  // ranks, and their tickets
  for (int other = 0; other < size(); ++other) {
    const Peer peer = core_.peer(other);
    lane.watch(peer);
    if (other != rank() && !lane.is_neighbour(peer) && lane.carries(peer, sample)) {
      core_.ask_for_key(other);
      asked.emplace_back(other, core_.start_flush(other, Core::Depth::kLocal));
    }
  }
  for (const auto& answer : asked) {
    await(lane, "the key of a window", [&] { return has_flushed(answer.first, answer.second); });
  }
  return !asked.empty();
}

bool Window::has_network_to(int rank, const Buffer& local) const {
  const Link* way = core_.region(rank).link;
  return way != nullptr && way->has_network_for(local);
}

Status Window::put_bytes(const Buffer& source, int rank, std::size_t offset_bytes, Completion& done) {
  const Footprint target{static_cast<std::int64_t>(offset_bytes), source.size};
  return core_.start(rank, {.effect = {Action::kPut}, .target = target, .operand = source}, &done);
}

Status Window::get_bytes(const Buffer& destination, int rank, std::size_t offset_bytes, Completion& done) {
  const Footprint target{static_cast<std::int64_t>(offset_bytes), destination.size};
  return core_.start(rank, {.effect = {Action::kGet}, .target = target, .result = destination}, &done);
}

std::uint64_t Window::start_flush(int rank) {
  return core_.start_flush(rank, Core::Depth::kRemote);
}

bool Window::has_flushed(int rank, std::uint64_t ticket) const {
  return core_.has_flushed(rank, ticket);
}

}  // namespace weft::rma
