#pragma once

#include "host/engine/transport.h"

namespace weft {

// Takes the place of a severed lane's transports, so that progress needs no test for that.
class DeadEnd final : public Transport {
 public:
  std::string_view name() const override { return "none"; }
  std::string address() const override { return {}; }
  std::size_t max_payload_bytes() const override { return kMinPayloadLimitBytes; }

  Status connect(Peer /*peer*/, ProcessId /*process*/, std::string_view /*address*/) override {
    return loss();
  }
  bool try_send(Peer /*peer*/, const Message& /*message*/) override { return false; }
  bool try_offer(Peer /*peer*/, HandlerId /*handler*/, Bytes /*header*/, const View& /*payload*/,
                 Completion& /*sent*/) override {
    return false;
  }
  void accept(Peer /*source*/, const Offer& /*offer*/, const View& /*destination*/,
              Completion& received) override {
    received.complete(loss());
  }
  void decline(Peer /*source*/, const Offer& /*offer*/) override {}

  bool poll() override { return false; }
  void check_peers() override {}
  bool flush() override { return true; }
  int sleep_descriptor() const override { return -1; }
  bool prepare_to_sleep() override { return true; }
  void wake_up() override {}

 private:
  static Status loss() { return error(Code::kPeerDied, "this process has left"); }
};

}  // namespace weft
