#include "host/proxy/core.h"

namespace weft::proxy {

Core::Core(Lane& its_lane, Member::Options options)
    : lane(its_lane),
      context(options.context),
      rank(options.rank),
      peers(std::move(options.peers)),
      gpu(options.gpu) {
  if (gpu != nullptr) {
    orders.emplace(*gpu);
  }
  for (const Peer each : peers) {
    lane.watch(each);
  }
}

bool Core::try_send(int target, Header::Type type, std::uint64_t value, Bytes payload) {
  const Header header = header_for(target, type, value);
  const Message message{kProxyHandler, bytes_of(header), payload};
  if (lane.try_send(peer(target), message)) [[likely]] {
    return true;
  }
  if (lane.is_clear(peer(target))) {
    was_refused_room_ = true;
    return false;
  }
  // Others have a backlog, which might never end.
  lane.post(peer(target), message);
  return true;
}

void Core::tell_all_others(Header::Type type, std::uint64_t value, Bytes payload) {
  for (int target = 0; target < size(); ++target) {
    if (target != rank) {
      const Header header = header_for(target, type, value);
      lane.post(peer(target), {kProxyHandler, bytes_of(header), payload});
    }
  }
}

bool Core::flush_network_writes() {
  const Status flushed = gpu != nullptr ? gpu->flush_network_writes() : Status();
  if (!flushed.ok()) {
    fail(flushed.within(concat("the GPU of rank ", rank)));
  }
  return flushed.ok();
}

// A cause that came from another rank is passed on too. Else a third rank might see this one finalize before
// it hears why.
void Core::fail(const Status& cause) {
  if (has_failed()) {
    return;
  }
  cause_ = cause;
  if (gpu != nullptr) {
    store_release(gpu->memory().board->aborted, 1);
  }
  tell_all_others(Header::Type::kFailure, static_cast<std::uint64_t>(cause.code()),
                  bytes_of_text(cause.message().substr(0, kMinPayloadLimitBytes)));
}

}  // namespace weft::proxy
