#include "host/messaging/setup_collectives.h"

#include <algorithm>

namespace weft {
namespace {

class Block final : private Awaited {
 public:
  Block(ReceiveRequest& receive, int source, Absence absence)
      : receive_(receive), source_(source), absence_(absence) {}

  Status wait(Lane& lane) {
    Status absent = lane.wait_until(*this, [&] { return receive_.done(); });
    Messenger::cancel(receive_);
    return receive_.cancelled() ? absent : lane.wait(receive_);
  }

 private:
  std::string describe() const override { return receive_.describe(); }
  Status obstacle() override {
    WEFT_TRY(receive_.obstacle());
    return absence_(source_);
  }
  bool may_be_over() const override { return receive_.done(); }

  ReceiveRequest& receive_;
  int source_;
  Absence absence_;
};

}  // namespace

// Bruck et al. (1997): the blocks are kept in the order of the ranks from this one on, and double with each
// step.
Status setup_allgather(Messenger& messenger, const Channel& channel, int tag, Bytes mine,
                       std::span<std::byte> all, Absence absence) {
  const int size = channel.size();
  const auto bytes_in = [&](int blocks) { return static_cast<std::size_t>(blocks) * mine.size(); };
  const Buffer blocks = Buffer::host(all);
  copy_bytes(blocks.data, mine.data(), mine.size());

  Status outcome;
  const auto note = [&](const Status& status) { outcome = outcome.ok() ? status : outcome; };
  for (int distance = 1; distance < size; distance *= 2) {
    const std::size_t length = bytes_in(std::min(distance, size - distance));
    const int behind = (channel.rank + size - distance) % size;
    const int ahead = (channel.rank + distance) % size;
    ReceiveRequest receive;
    messenger.receive(channel, ahead, tag, blocks.slice(bytes_in(distance), length), receive);
    if (outcome.ok()) {
      SendRequest send;
      messenger.send(channel, behind, tag, blocks.slice(0, length), send);
      note(messenger.lane().wait(send));
    } else {
      messenger.send_failure(channel, behind, tag, outcome);
    }
    note(Block(receive, ahead, absence).wait(messenger.lane()));
  }
  std::rotate(all.begin(), all.end() - static_cast<std::ptrdiff_t>(bytes_in(channel.rank)), all.end());
  return outcome;
}

}  // namespace weft
