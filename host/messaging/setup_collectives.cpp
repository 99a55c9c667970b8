#include "host/messaging/setup_collectives.h"

#include <algorithm>

namespace weft {
namespace {

// The wait for one message of a step, which is withdrawn if it can no longer end.
template <class Transfer>
class Block final : private Awaited {
 public:
  Block(const Channel& channel, Transfer& transfer, int partner, Absence absence)
      : channel_(channel), transfer_(transfer), partner_(partner), absence_(absence) {}

  Status wait(Messenger& messenger) {
    Status absent = messenger.lane().wait_until(*this, [&] { return transfer_.done(); });
    messenger.cancel(transfer_);
    Status outcome = messenger.lane().wait(transfer_);
    return transfer_.cancelled() ? absent : outcome;
  }

 private:
  std::string describe() const override {
    return concat("a collective set-up among ", channel_.size(), " ranks");
  }
  void list_awaited(std::vector<Peer>& peers) const override { transfer_.list_awaited(peers); }
  Status obstacle() override {
    WEFT_TRY(channel_.team_failure());
    WEFT_TRY(transfer_.obstacle());
    return absence_(partner_);
  }
  bool may_be_over() const override { return transfer_.done(); }

  const Channel& channel_;
  Transfer& transfer_;
  int partner_;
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

  Status outcome = channel.team_failure();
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
      note(Block(channel, send, behind, kNeverAbsent).wait(messenger));
    } else {
      messenger.send_failure(channel, behind, tag, outcome);
    }
    note(Block(channel, receive, ahead, absence).wait(messenger));
  }
  std::rotate(all.begin(), all.end() - static_cast<std::ptrdiff_t>(bytes_in(channel.rank)), all.end());
  return outcome;
}

}  // namespace weft
