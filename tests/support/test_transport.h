#pragma once

#include <list>
#include <map>
#include <random>

#include "tests/support/test_access.h"
#include "tests/support/test_network.h"

namespace weft::test {

// A Transport that is as awkward as the contract allows. It delays packets, mixes those of different peers,
// refuses sends, reads an offered payload only after the answer, completes transfers late, and has the
// smallest payload limit. The seed fixes its choices, though not the timing of threads.
//
//   origin                      target
//   kOffer -------------------> on_offer
//          <------------------- kAccepted or kDeclined
//   kData, completes later ---> completes later
class TestTransport final : public Transport {
 public:
  TestTransport(TestNetwork& network, TransportClient& client, ProcessId self);
  TestTransport(const TestTransport&) = delete;
  TestTransport& operator=(const TestTransport&) = delete;
  ~TestTransport() override { network_.drop(self_); }

  std::string_view name() const override { return "test"; }
  std::string address() const override { return "test"; }
  std::size_t max_payload_bytes() const override { return kMinPayloadLimitBytes; }

  Status connect(Peer peer, ProcessId process, std::string_view address) override;
  bool try_send(Peer peer, const Message& message) override;
  bool try_offer(Peer peer, HandlerId handler, Bytes header, const View& payload, Completion& sent) override;
  void accept(Peer source, const Offer& offer, const View& destination, Completion& received) override;
  void decline(Peer source, const Offer& offer) override;

  bool poll() override;
  void check_peers() override;
  bool flush() override;

  RemoteAccess* remote_access() override { return &access_; }

  int sleep_descriptor() const override { return doorbell_; }
  bool prepare_to_sleep() override { return network_.arm(self_) && finishing_.empty() && !access_.is_busy(); }
  void wake_up() override {}

 private:
  using Packet = TestNetwork::Packet;

  struct Transfer {
    View view;
    Completion* completion = nullptr;
  };
  using Transfers = std::map<std::uint64_t, Transfer>;  // by ticket

  struct Link {
    ProcessId process{};
    Transfers offered;
    Transfers accepted;
  };

  struct Finishing {
    Peer peer{};
    Completion* completion = nullptr;
    std::uint32_t delay_polls = 0;
  };

  bool one_in(std::uint32_t count) { return random_() % count == 0; }
  Link& link_to(Peer peer);
  bool has_room(Peer peer, const Message& message);
  void send(Peer peer, Packet packet);
  void deliver(Peer source, const Packet& packet);
  bool finish_transfers();
  void lose(Peer peer);

  TestNetwork& network_;
  TransportClient& client_;
  ProcessId self_;
  int doorbell_;
  std::mt19937_64 random_;
  TestAccess access_{network_, self_, random_};
  std::map<Peer, Link> links_;
  std::list<Finishing> finishing_;
  std::uint64_t next_ticket_ = 0;
  bool reporting_ = false;
};

}  // namespace weft::test
