#include "host/messaging/setup_collectives.h"

#include <algorithm>

namespace weft {

// Bruck et al. (1997): the blocks are kept in the order of the ranks from this one on, and double with each
// step.
Status setup_allgather(Messenger& messenger, const Channel& channel, int tag, Bytes mine,
                       std::span<std::byte> all) {
  const int size = channel.size();
  const auto bytes_in = [&](int blocks) { return static_cast<std::size_t>(blocks) * mine.size(); };
  const Buffer blocks = Buffer::host(all);
  copy_bytes(blocks.data, mine.data(), mine.size());

  Status outcome;
  const auto await = [&](Request& request) {
    const Status status = messenger.lane().wait(request);
    outcome = outcome.ok() ? status : outcome;
  };
  for (int distance = 1; distance < size; distance *= 2) {
    const std::size_t length = bytes_in(std::min(distance, size - distance));
    const int behind = (channel.rank + size - distance) % size;
    ReceiveRequest receive;
    messenger.receive(channel, (channel.rank + distance) % size, tag,
                      blocks.slice(bytes_in(distance), length), receive);
    if (outcome.ok()) {
      SendRequest send;
      messenger.send(channel, behind, tag, blocks.slice(0, length), send);
      await(send);
    } else {
      messenger.send_failure(channel, behind, tag, outcome);
    }
    await(receive);
  }
  std::rotate(all.begin(), all.end() - static_cast<std::ptrdiff_t>(bytes_in(channel.rank)), all.end());
  return outcome;
}

}  // namespace weft
