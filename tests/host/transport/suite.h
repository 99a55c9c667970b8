#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tests/support/cluster.h"
#include "tests/support/pattern.h"

// One suite that every transport must pass, under a real lane and messenger.

namespace weft::test {

struct Variant {
  std::string name;
  ClusterOptions options;
};

std::ostream& operator<<(std::ostream& stream, const Variant& variant);

class EveryTransport : public testing::TestWithParam<Variant> {
 protected:
  void run(int size, const Cluster::Function& function) { cluster_.run(size, function); }

 private:
  Cluster cluster_{GetParam().options};
};

// Too long for one message on any transport.
constexpr std::size_t kLargeBytes = 300'001;

// Keeps all that comes for one handler id. Its constructor is collective, and it must outlive the lane, so
// its destructor finalizes the rank.
class Recorder final : public Handler {
 public:
  static constexpr HandlerId kId = kHandlerCount - 1;

  struct Entry {
    int source = 0;
    std::string header;
    std::string payload;
    std::optional<Offer> offer;
  };

  explicit Recorder(Member& member);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() { member_.finalize(); }

  void wait_for(std::size_t count);

  std::deque<Entry> entries;
  std::function<void(const Entry&)> react;  // runs inside the handler
  std::vector<Peer> lost;

 private:
  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override { lost.push_back(peer); }
  void record(Peer source, Entry entry);

  Member& member_;
};

Message message_of(const std::string& header, const std::string& payload = {});
Status finish(Member& member, const Completion& completion);

// Blocking calls on the world channel.
Status send(Member& member, int destination, int tag, const std::string& payload,
            SendMode mode = SendMode::kStandard);
Status receive(Member& member, int source, int tag, std::string& buffer);
testing::AssertionResult receives(Member& member, int source, int tag, const std::string& expected);

}  // namespace weft::test
